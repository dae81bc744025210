"""Makes scripts that run Python with the environment of env/clients.yml on PATH.

@clients//:python.sh has that alone, and @clients//:deploy_python.sh also that of env/deploy.yml.
"""

def _bin(ctx, variable):
    prefix = ctx.getenv(variable)
    if not prefix:
        fail("{} is not set. Run Bazel as `./dev bazel ARGS`.".format(variable))

    # The folder's name holds a hash of its file, so a changed environment reruns the tests.
    return "'{}'/bin".format(prefix.replace("'", "'\\''"))

def _clients_repository_impl(ctx):
    script = '#!/usr/bin/env bash\nPATH={}:$PATH exec python -B -s "$@"\n'
    clients = _bin(ctx, "BATON_CLIENTS_ENV")
    ctx.file("python.sh", script.format(clients))
    ctx.file("deploy_python.sh", script.format(clients + ":" + _bin(ctx, "BATON_DEPLOY_ENV")))
    ctx.file("BUILD", 'exports_files(["python.sh", "deploy_python.sh"])\n')

clients_repository = repository_rule(implementation = _clients_repository_impl)
