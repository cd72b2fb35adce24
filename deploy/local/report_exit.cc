#include "deploy/local/report_exit.h"

#include <unistd.h>

#include <cstdlib>
#include <string>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "common/tensor_file/atomic_file.h"

namespace reprise {

int ReportExit(const absl::Status& status) {
  if (status.ok()) return 0;
  const std::string text = absl::StrCat(kErrorPrefix, status.message(), "\n");
  const char* variable = std::getenv(kErrorDescriptorVariable);
  int descriptor = -1;
  if (variable == nullptr || !absl::SimpleAtoi(variable, &descriptor) || WriteFully(descriptor, text) != 0) {
    WriteFully(STDERR_FILENO, text);
  }
  return 1;
}

}  // namespace reprise
