# Only for ./dev fuzz. The libraries, the C++ one included, are those of build.yml.
channels: [conda-forge]
dependencies:
  - binutils
  - clang=22.1.5
  - compiler-rt=22.1.5
