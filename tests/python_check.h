#ifndef TESTS_PYTHON_CHECK_H_
#define TESTS_PYTHON_CHECK_H_

#include <string>

#include "common/base/status.h"
#include "common/process/subprocess.h"

namespace reprise {

// Runs `script`, whose assertions are the check, with `path` as sys.argv[1]. The target defines TEST_PYTHON.
inline absl::Status PythonCheck(const std::string& script, const std::string& path) {
  ABSL_ASSIGN_OR_RETURN(const auto python, Subprocess::Start({.arguments = {TEST_PYTHON, "-c", script, path}}));
  return python->Wait(absl::Minutes(5)).value_or(absl::DeadlineExceededError("Python did not finish"));
}

}  // namespace reprise

#endif  // TESTS_PYTHON_CHECK_H_
