"""Makes @clients//:python.sh, which runs Python with the environment of env/clients.yml on PATH."""

def _clients_repository_impl(ctx):
    prefix = ctx.getenv("BATON_CLIENTS_ENV")
    if not prefix:
        fail("BATON_CLIENTS_ENV is not set. Run Bazel as `./dev bazel ARGS`.")

    # The folder's name holds a hash of its file, so a changed environment reruns the tests.
    quoted = "'{}'".format(prefix.replace("'", "'\\''"))
    ctx.file("python.sh", '#!/usr/bin/env bash\nPATH={}/bin:$PATH exec python -B -s "$@"\n'.format(quoted))
    ctx.file("BUILD", 'exports_files(["python.sh"])\n')

clients_repository = repository_rule(implementation = _clients_repository_impl)
