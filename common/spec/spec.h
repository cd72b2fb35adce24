// Sizes, descriptions and checks of tensor and environment specs.
#ifndef COMMON_SPEC_SPEC_H_
#define COMMON_SPEC_SPEC_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "reprise/v1/tensor.pb.h"

namespace reprise {

inline constexpr int64_t kMaxTensorBytes = int64_t{1} << 26;
inline constexpr int kMaxTensorRank = 8;
inline constexpr int kMaxActions = 1 << 20;
inline constexpr int kMaxAgents = 1 << 12;
inline constexpr int kMaxObservationKeys = 1 << 10;
// Of one key's categories, summed over its elements.
inline constexpr int64_t kMaxCategories = int64_t{1} << 20;

v1::TensorSpec MakeTensorSpec(std::string_view name, v1::DataType type, const std::vector<int64_t>& shape = {});

// 0 for an unknown type.
int64_t ElementBytes(v1::DataType type);
int64_t ElementCount(const v1::TensorSpec& spec);
int64_t TensorBytes(const v1::TensorSpec& spec);

// Whether it holds pixels: uint8 of shape [height, width] or [height, width, 1 to 4 channels], and large enough for
// the convolutions.
bool IsImage(const v1::ObservationSpec& spec);

// Such as "position: float32[2, 3]".
std::string Describe(const v1::TensorSpec& spec);
std::string Describe(const v1::ObservationSpec& spec);
std::string Describe(const v1::ActionSpec& spec);
// All that a model depends on.
std::string Describe(const v1::EnvironmentSpec& spec);

// Specs arrive from other processes: the functions above assume one that passed.
absl::Status Validate(const v1::TensorSpec& spec);
absl::Status Validate(const v1::EnvironmentSpec& spec);

// FAILED_PRECONDITION, showing both, if they differ.
absl::Status ExpectSameSpec(const v1::EnvironmentSpec& expected, const v1::EnvironmentSpec& received);

}  // namespace reprise

#endif  // COMMON_SPEC_SPEC_H_
