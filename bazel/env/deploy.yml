# The real parts against which tests/deploy runs the Helm chart. Its Python is that of clients.yml.
channels: [conda-forge]
dependencies:
  - bubblewrap=0.11
  - etcd=3.4
  - kubernetes-helm=4.2
  - kubernetes-server=1.34
  - prometheus=2.34
