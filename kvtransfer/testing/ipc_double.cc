#include "kvtransfer/testing/ipc_double.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <map>
#include <mutex>
#include <span>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"

namespace baton::handoff {
namespace {

std::mutex mutex;
std::map<const std::byte*, int> files;  // Of this process's sharable memory.

size_t SizeOf(int file) { return lseek(file, 0, SEEK_END); }

std::span<std::byte> MapFile(int file, int protection) {
  const size_t bytes = SizeOf(file);
  void* data = mmap(nullptr, bytes, protection, MAP_SHARED, file, 0);
  PCHECK(data != MAP_FAILED);
  return {static_cast<std::byte*>(data), bytes};
}

void Free(std::byte* data) {
  const std::scoped_lock lock(mutex);
  const int file = files.extract(data).mapped();
  munmap(data, SizeOf(file));
  close(file);
}

}  // namespace

Staging NewSharableMemory(size_t bytes) {
  const int file = memfd_create("pool", MFD_CLOEXEC);
  PCHECK(file >= 0 && ftruncate(file, static_cast<off_t>(bytes)) == 0);
  std::byte* data = MapFile(file, PROT_READ | PROT_WRITE).data();
  const std::scoped_lock lock(mutex);
  files[data] = file;
  return {data, Free};
}

class IpcDouble::Mapping final : public IpcMapping {
 public:
  Mapping(IpcDouble& ipc, std::span<std::byte> memory) : ipc_(ipc), memory_(memory) {
    ++ipc_.live_mappings_;
  }

  ~Mapping() override {
    munmap(memory_.data(), memory_.size());
    --ipc_.live_mappings_;
  }

  const std::byte* data() const override { return memory_.data(); }

  absl::Status Read(std::byte* to, size_t bytes) override {
    if (ipc_.fault_ == Fault::kReadFails) return absl::InternalError("invalid argument");
    CHECK_LE(bytes, memory_.size());
    std::memcpy(to, memory_.data(), bytes);
    return absl::OkStatus();
  }

 private:
  IpcDouble& ipc_;
  const std::span<std::byte> memory_;
};

absl::StatusOr<std::string> IpcDouble::Export(const std::byte* allocation) {
  if (fault_ == Fault::kExportFails) return absl::InternalError("operation not supported");
  const std::scoped_lock lock(mutex);
  return absl::StrCat("/proc/", getpid(), "/fd/", files.at(allocation));
}

absl::StatusOr<std::unique_ptr<IpcMapping>> IpcDouble::Map(const std::string& handle) {
  if (fault_ == Fault::kMapFails) return absl::InternalError("invalid device context");
  const int file = open(handle.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return absl::ErrnoToStatus(errno, handle);
  auto mapping = std::make_unique<Mapping>(*this, MapFile(file, PROT_READ));
  close(file);
  return mapping;
}

}  // namespace baton::handoff
