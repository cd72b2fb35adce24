// What an environment's spec says about each agent, with its shorthands spelt out. The spec must be valid.
#ifndef COMMON_SPEC_AGENTS_H_
#define COMMON_SPEC_AGENTS_H_

#include <string>
#include <vector>

#include "reprise/v1/tensor.pb.h"

namespace reprise {

std::string AgentName(const v1::EnvironmentSpec& spec, int agent);

// Its name without a trailing number: "adversary" for "adversary_2".
std::string AgentType(const v1::EnvironmentSpec& spec, int agent);

// The observations that it sees, as rising indices.
std::vector<int> KeysOf(const v1::EnvironmentSpec& spec, int agent);

v1::ActionSpec ActionsOf(const v1::EnvironmentSpec& spec, int agent);

inline bool IsBox(const v1::ActionSpec& actions) { return actions.choices().empty(); }

// The 4-byte words in an action, and the entries in a mask. Quantities have no mask, but one entry that means nothing.
int ActionWords(const v1::ActionSpec& actions);
int MaskWidth(const v1::ActionSpec& actions);

// Arrays have the same room for every agent: the most that any needs. What an agent does not need is ignored.
int ActionWords(const v1::EnvironmentSpec& spec);
int MaskWidth(const v1::EnvironmentSpec& spec);

}  // namespace reprise

#endif  // COMMON_SPEC_AGENTS_H_
