#include "kvtransfer/ipc_calls.h"

namespace baton {

Ipc* SystemIpc() { return nullptr; }

}  // namespace baton
