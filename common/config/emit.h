#ifndef COMMON_CONFIG_EMIT_H_
#define COMMON_CONFIG_EMIT_H_

#include <string>

#include "reprise/v1/config.pb.h"

namespace reprise {

// `value` as one line of YAML, with sorted keys. Values that differ give lines that differ.
std::string ToYamlLine(const v1::Value& value);

}  // namespace reprise

#endif  // COMMON_CONFIG_EMIT_H_
