#ifndef COMMON_BASE_SEED_H_
#define COMMON_BASE_SEED_H_

#include <cstdint>

namespace reprise {

// The seed of `parent`'s child number `index` (SplitMix64). Unlike Abseil's generators and hashes, it is the same in
// every process.
constexpr uint64_t DeriveSeed(uint64_t parent, uint64_t index) {
  const auto mix = [](uint64_t z) {
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
    z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
    return z ^ (z >> 31);
  };
  return mix(mix(parent) + (index + 1) * 0x9e3779b97f4a7c15);
}

}  // namespace reprise

#endif  // COMMON_BASE_SEED_H_
