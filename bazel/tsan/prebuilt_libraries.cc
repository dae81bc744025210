// What ThreadSanitizer must be told about the prebuilt libraries, whose code it cannot see.
// --config=tsan links this into every program.
//
// Abseil's locks are atomics and futexes inside its library, and gRPC passes work between threads
// under them. The functions here take the place of Abseil's, call them, and report the ordering.
#include <dlfcn.h>
#include <sanitizer/tsan_interface.h>

#include <cstdint>

#include "absl/synchronization/mutex.h"

// Every function below takes at most this, in the registers for integers.
#define BATON_ARGUMENTS char *self, char *first, uintptr_t second, uintptr_t third
#define BATON_QUOTE(word) #word
#define BATON_SYMBOL(prefix, version, rest) prefix "4absl12" BATON_QUOTE(version) rest

// NOLINTBEGIN(bugprone-macro-parentheses)
#define BATON_WRAP(name, prefix, rest, before, after)                                     \
  uintptr_t name(BATON_ARGUMENTS) asm(                                                    \
      BATON_SYMBOL(prefix, ABSL_OPTION_INLINE_NAMESPACE_NAME, rest));                     \
  uintptr_t name(BATON_ARGUMENTS) {                                                       \
    static const auto real = reinterpret_cast<decltype(&name)>(                           \
        dlsym(RTLD_NEXT, BATON_SYMBOL(prefix, ABSL_OPTION_INLINE_NAMESPACE_NAME, rest))); \
    before;                                                                               \
    const uintptr_t result = real(self, first, second, third);                            \
    after;                                                                                \
    return result;                                                                        \
  }
// NOLINTEND(bugprone-macro-parentheses)

namespace baton::tsan {
namespace {

void AcquireIf(uintptr_t result, char* address) {
  if ((result & 1) != 0) __tsan_acquire(address);
}

// A Notification's flag, which its inline code loads, lies behind its mutex.
char* Flag(char* notification) { return notification + sizeof(absl::Mutex); }

}  // namespace

BATON_WRAP(Lock, "_ZN", "5Mutex4lockEv", , __tsan_acquire(self))
BATON_WRAP(TryLock, "_ZN", "5Mutex8try_lockEv", , AcquireIf(result, self))
BATON_WRAP(Unlock, "_ZN", "5Mutex6unlockEv", __tsan_release(self), )
BATON_WRAP(LockShared, "_ZN", "5Mutex11lock_sharedEv", , __tsan_acquire(self))
BATON_WRAP(UnlockShared, "_ZN", "5Mutex13unlock_sharedEv", __tsan_release(self), )
BATON_WRAP(Await, "_ZN",
           "5Mutex11AwaitCommonERKNS0_9ConditionENS0_24synchronization_internal13KernelTimeoutE",
           __tsan_release(self), __tsan_acquire(self))
BATON_WRAP(
    LockWhen, "_ZN",
    "5Mutex14LockWhenCommonERKNS0_9ConditionENS0_24synchronization_internal13KernelTimeoutEb", ,
    __tsan_acquire(self))
BATON_WRAP(Wait, "_ZN",
           "7CondVar10WaitCommonEPNS0_5MutexENS0_24synchronization_internal13KernelTimeoutE",
           __tsan_release(first), __tsan_acquire(first))
BATON_WRAP(Notify, "_ZN", "12Notification6NotifyEv", __tsan_release(Flag(self)), )
BATON_WRAP(WaitForNotification, "_ZNK", "12Notification19WaitForNotificationEv", ,
           __tsan_acquire(Flag(self)))
BATON_WRAP(WaitForNotificationWithTimeout, "_ZNK",
           "12Notification30WaitForNotificationWithTimeoutENS0_8DurationE", ,
           AcquireIf(result, Flag(self)))

}  // namespace baton::tsan

#ifdef ABSL_HAVE_THREAD_SANITIZER
// The header leaves this to a library that was itself built with the sanitizer.
void absl::Mutex::Dtor() {}
#endif

// NOLINTBEGIN(bugprone-reserved-identifier): the runtime looks for these names.
// A report ends the process, so that a test of real processes fails on it.
extern "C" const char* __tsan_default_options() { return "halt_on_error=1:atexit_sleep_ms=0"; }

// These libraries also order their own calls of memcpy() and free() by atomics.
extern "C" const char* __tsan_default_suppressions() {
  return "called_from_lib:libgrpc.so\n"
         "called_from_lib:libgrpc++.so\n"
         "called_from_lib:libgpr.so\n";
}
// NOLINTEND(bugprone-reserved-identifier)
