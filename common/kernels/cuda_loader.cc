#include "common/kernels/cuda_loader.h"

#include <dlfcn.h>

#include <cstdlib>
#include <filesystem>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "common/base/installed_file.h"
#include "common/kernels/cuda/entry.h"

namespace reprise::kernels {
namespace {

absl::StatusOr<Backend*> Load() {
  if (!HasNvidiaGpu()) return absl::FailedPreconditionError("no NVIDIA GPU is visible to this process");
  const std::filesystem::path path = InstalledFile("lib/libreprise_cuda.so");
  if (!std::filesystem::exists(path)) {
    return absl::FailedPreconditionError(absl::StrCat("this build has no CUDA code (", path.string(),
                                                      " is missing). REPRISE_PRESET=cuda makes ./run build it"));
  }
  void* library = dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL);
  void* entry = library == nullptr ? nullptr : dlsym(library, "RepriseOpenCuda");
  if (entry == nullptr) return absl::FailedPreconditionError(absl::StrCat("cannot load the CUDA code: ", dlerror()));

  std::string problem;
  Backend* backend = reinterpret_cast<decltype(&RepriseOpenCuda)>(entry)(problem);
  if (backend == nullptr) return absl::FailedPreconditionError(problem);
  return backend;
}

}  // namespace

bool HasNvidiaGpu() {
  const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
  // CUDA stops reading the list at its first invalid entry, so "-1" is another common way to hide every GPU.
  if (visible != nullptr && (*visible == '\0' || *visible == '-')) return false;
  // WSL has the library but not the device file.
  return std::filesystem::exists("/dev/nvidiactl") || std::filesystem::exists("/usr/lib/wsl/lib/libcuda.so.1");
}

absl::StatusOr<Backend*> CudaBackend() {
  static const auto& backend = *new absl::StatusOr<Backend*>(Load());
  return backend;
}

}  // namespace reprise::kernels
