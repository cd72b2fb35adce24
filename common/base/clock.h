#ifndef COMMON_BASE_CLOCK_H_
#define COMMON_BASE_CLOCK_H_

#include <chrono>

namespace reprise {

// Seconds from an arbitrary start. Setting the system's clock does not move it.
inline double SteadySeconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

}  // namespace reprise

#endif  // COMMON_BASE_CLOCK_H_
