#include "cli/reprise/inspect.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <iostream>
#include <nlohmann/json.hpp>
#include <numeric>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "cli/reprise/first_minibatch.h"
#include "common/base/status.h"
#include "common/spec/agents.h"
#include "common/spec/algorithm.h"
#include "common/spec/spec.h"

namespace reprise::cli {
namespace {

// What a table has room for. The JSON has everything.
constexpr int kMostValuesShown = 12;
constexpr int kMostKeysShown = 6;
constexpr int kMostSlotsShown = 8;

using Sequence = FirstMinibatch::Sequence;
using Line = std::vector<std::string>;

// Calls `use` with one element of a column, in its own type.
template <typename Use>
void WithElement(const FirstMinibatch& batch, int column, int64_t index, Use use) {
  if (column == kActionColumn || column == kPreviousActionColumn) {  // Agents may differ in the type of their words.
    const int32_t word = static_cast<const int32_t*>(batch.columns[column])[index];
    const bool is_box = IsBox(ActionsOf(batch.plan.spec, batch.Agent(index / batch.tape.action_words)));
    return is_box ? use(std::bit_cast<float>(word)) : use(word == kNoAction ? -1 : word);
  }
  const auto element = static_cast<kernels::Element>(batch.plan.tape.columns[column].data_type());
  kernels::WithElements(batch.columns[column], element, [&](const auto* values) { use(values[index]); });
}

// A column, or the loss mask, with the minibatch's axes before its own.
v1::TensorSpec AsCut(const FirstMinibatch& batch, const v1::TensorSpec& column) {
  std::vector<int64_t> shape = {std::ssize(batch.sequences), batch.shape.rows};
  shape.insert(shape.end(), column.shape().begin(), column.shape().end());
  return MakeTensorSpec(column.name(), column.data_type(), shape);
}

v1::TensorSpec LossMask(const FirstMinibatch& batch) {
  return MakeTensorSpec("loss_mask", v1::DATA_TYPE_BOOL, {batch.tape.agents});
}

std::string DescribeCut(const v1::RunConfig& config, const FirstMinibatch& batch) {
  const WindowShape& shape = batch.shape;
  std::string text;
  if (IsOnPolicy(config.algorithm())) {
    const MinibatchShape cut = MinibatchShape::Of(config);
    text = absl::StrFormat(
        "A batch is %d x %d rows (rollouts x ppo.rollout_rows), cut into %d sequences of %d.\n"
        "Each of %d epochs shuffles them into %d minibatches. This is the first, with %d sequences.\n",
        batch.tape.items, config.ppo().rollout_rows(), cut.sequences, cut.sequence_rows, config.ppo().epochs(),
        (cut.sequences - 1) / cut.minibatch_sequences + 1, cut.minibatch_sequences);
  } else {
    text = absl::StrFormat("A batch is %d sequences, drawn from windows of the tape that start %d rows apart.\n",
                           batch.tape.items, shape.period);
  }
  Line parts;
  for (int row = 0, from = 0; row < shape.rows; ++row) {
    if (row + 1 < shape.rows && batch.Use(row + 1) == batch.Use(row)) continue;
    parts.push_back(absl::StrCat(row + 1 - from, " ", batch.Use(row)));
    from = row + 1;
  }
  return absl::StrCat(text, "A sequence's rows: ", absl::StrJoin(parts, ", "), ".\n");
}

// The first `count` values of a slot, or their mean if they are many.
std::string Values(const FirstMinibatch& batch, int column, int64_t at, int64_t count) {
  const int64_t first = at * (ElementCount(batch.plan.tape.columns[column]) / batch.tape.agents);
  Line shown;
  double sum = 0;
  for (int64_t index = first; index < first + count; ++index) {
    WithElement(batch, column, index, [&]<typename T>(T value) {
      sum += static_cast<double>(value);
      if (count > kMostValuesShown) return;
      shown.push_back(std::is_integral_v<T> ? absl::StrCat(+value) : absl::StrFormat("%.4g", 0.0 + value));
    });
  }
  return shown.empty() ? absl::StrFormat("mean %.4g", sum / static_cast<double>(count)) : absl::StrJoin(shown, " ");
}

std::string Legal(const FirstMinibatch& batch, int64_t at, int width) {
  const uint8_t* mask = batch.tape.legal + at * batch.tape.mask_width;
  const int legal = std::reduce(mask, mask + width, 0);
  if (legal == width) return "all";
  if (width > kMostValuesShown) return absl::StrCat(legal, " of ", width);
  return absl::StrJoin(mask, mask + width, "");
}

std::string Episode(const kernels::TapeView& tape, int64_t at) {
  Line words;
  if (tape.first[at] != 0) words.emplace_back("start");
  if (!tape.Acts(at)) words.emplace_back(tape.standing[at] == kernels::kTerminated ? "terminated" : "truncated");
  return absl::StrJoin(words, ", ");
}

Line Heading(const v1::EnvironmentSpec& spec) {
  Line line = {"row", "use", "loss", "episode"};
  if (spec.agent_count() > 1) line.emplace_back("agent");
  line.insert(line.end(), {"legal", "action", "reward"});
  for (int key = 0; key < std::min(spec.observations_size(), kMostKeysShown); ++key) {
    line.push_back(absl::Utf8SafeCEscape(spec.observations(key).tensor().name()));
  }
  return line;
}

Line Row(const FirstMinibatch& batch, const Sequence& sequence, int row, int slot) {
  const v1::EnvironmentSpec& spec = batch.plan.spec;
  const int64_t at = batch.At(sequence, row, slot);
  const bool is_present = batch.tape.present[at] != 0;
  Line line = {absl::StrCat(sequence.first_row + row - batch.shape.history), std::string(batch.Use(row)),
               batch.IsInLoss(row, at) ? "1" : "0", is_present ? Episode(batch.tape, at) : "absent"};
  if (!is_present) return line;
  const int agent = batch.Agent(at);
  if (spec.agent_count() > 1) line.push_back(absl::Utf8SafeCEscape(AgentName(spec, agent)));
  if (const v1::ActionSpec actions = ActionsOf(spec, agent); batch.tape.Acts(at)) {
    line.insert(line.end(),
                {IsBox(actions) ? "-" : Legal(batch, at, MaskWidth(actions)),
                 Values(batch, kActionColumn, at, ActionWords(actions)), Values(batch, kRewardColumn, at, 1)});
  } else {
    line.insert(line.end(), 3, "-");
  }
  const std::vector<int> seen = KeysOf(spec, agent);
  for (int key = 0; key < std::min(spec.observations_size(), kMostKeysShown); ++key) {
    const int64_t count = ElementCount(spec.observations(key).tensor());
    line.push_back(std::ranges::binary_search(seen, key) ? Values(batch, kObservationColumn + key, at, count) : "-");
  }
  return line;
}

void PrintTable(const std::vector<Line>& lines) {
  std::vector<int> widths(lines[0].size());
  for (const Line& line : lines) {
    for (size_t i = 0; i < line.size(); ++i) widths[i] = std::max(widths[i], static_cast<int>(line[i].size()));
  }
  for (const Line& line : lines) {
    std::string text;
    for (size_t i = 0; i < line.size(); ++i) absl::StrAppendFormat(&text, "  %-*s", widths[i], line[i]);
    std::cout << absl::StripTrailingAsciiWhitespace(text) << "\n";
  }
}

void PrintText(const v1::RunConfig& config, const FirstMinibatch& batch, int sequences) {
  const ModelPlan& plan = batch.plan;
  std::cout << config.env().name() << " with " << AlgorithmName(config.algorithm()) << "\n"
            << Describe(plan) << "\n\n"
            << DescribeCut(config, batch) << "\nKeys, as [sequences, rows, agent slots, ...]\n";
  for (const v1::TensorSpec& column : plan.tape.columns) std::cout << "  " << Describe(AsCut(batch, column)) << "\n";
  std::cout << "  " << Describe(AsCut(batch, LossMask(batch))) << "\n";

  const int count = static_cast<int>(batch.sequences.size());
  for (int index = 0; index < std::min(sequences, count); ++index) {
    const Sequence& sequence = batch.sequences[index];
    std::cout << "\nSequence " << index + 1 << " of " << count;
    if (IsOnPolicy(config.algorithm())) std::cout << ", from rollout " << sequence.item;
    std::cout << "\n";
    std::vector<Line> lines = {Heading(plan.spec)};
    for (int row = 0; row < batch.shape.rows; ++row) {
      for (int slot = 0; slot < std::min(plan.tape.slots, kMostSlotsShown); ++slot) {
        lines.push_back(Row(batch, sequence, row, slot));
      }
    }
    PrintTable(lines);
  }
  if (sequences < count) std::cout << "\n--sequences " << count << " shows them all.\n";
  if (plan.tape.slots > kMostSlotsShown || plan.spec.observations_size() > kMostKeysShown) {
    std::cout << "\nTables stop at " << kMostSlotsShown << " agents and " << kMostKeysShown
              << " keys. --json has the rest.\n";
  }
}

std::string Dump(const nlohmann::json& value) {
  return value.dump(-1, ' ', /*ensure_ascii=*/false, nlohmann::json::error_handler_t::replace);
}

// Appends nested lists of that shape. `append` adds the next element.
void AppendNested(std::string& text, absl::Span<const int64_t> shape, absl::FunctionRef<void()> append) {
  if (shape.empty()) return append();
  for (int64_t i = 0; i < shape[0]; ++i) {
    text += i == 0 ? '[' : ',';
    AppendNested(text, shape.subspan(1), append);
  }
  text += ']';
}

// A batch of pixels is too large to build as a tree first. `append` gets a row and an index into its column.
void PrintKey(const FirstMinibatch& batch, const v1::TensorSpec& column,
              absl::FunctionRef<void(std::string& text, int row, int64_t index)> append) {
  const v1::TensorSpec cut = AsCut(batch, column);
  const std::string type = absl::AsciiStrToLower(absl::StripPrefix(v1::DataType_Name(cut.data_type()), "DATA_TYPE_"));
  std::cout << Dump(cut.name()) << R"(:{"dtype":")" << type << R"(","shape":[)" << absl::StrJoin(cut.shape(), ",")
            << R"(],"values":)";
  const int64_t width = ElementCount(column);
  for (const Sequence& sequence : batch.sequences) {
    std::string text = &sequence == batch.sequences.data() ? "[" : ",";
    const int64_t first = batch.At(sequence, 0) / batch.tape.agents * width;
    int64_t done = 0;
    AppendNested(text, absl::MakeConstSpan(cut.shape()).subspan(1), [&] {
      append(text, static_cast<int>(done / width), first + done);
      ++done;
    });
    std::cout << text;
  }
  std::cout << "]}";
}

void PrintJson(const v1::RunConfig& config, const FirstMinibatch& batch) {
  nlohmann::json head = {{"algorithm", AlgorithmName(config.algorithm())}};
  for (int agent = 0; agent < batch.plan.spec.agent_count(); ++agent) {
    head["agents"].push_back(AgentName(batch.plan.spec, agent));
  }
  for (int row = 0; row < batch.shape.rows; ++row) head["uses"].push_back(batch.Use(row));
  for (const auto& [item, first_row] : batch.sequences) {
    head["sequences"].push_back({{"item", item}, {"first_row", first_row - batch.shape.history}});
  }
  std::cout << absl::StripSuffix(Dump(head), "}") << R"(,"keys":{)";
  for (int column = 0; column < std::ssize(batch.columns); ++column) {
    PrintKey(batch, batch.plan.tape.columns[column], [&](std::string& text, int, int64_t index) {
      WithElement(batch, column, index, [&](auto value) {
        std::array<char, 32> digits{};
        text.append(digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr);
      });
    });
    std::cout << ",";
  }
  PrintKey(batch, LossMask(batch),
           [&](std::string& text, int row, int64_t at) { text += batch.IsInLoss(row, at) ? '1' : '0'; });
  std::cout << "}}\n";
}

}  // namespace

absl::Status Inspect(const v1::RunConfig& config, const InspectArguments& arguments) {
  ABSL_ASSIGN_OR_RETURN(const FirstMinibatch batch, FirstMinibatch::Collect(config));
  arguments.json ? PrintJson(config, batch) : PrintText(config, batch, arguments.sequences);
  return absl::OkStatus();
}

}  // namespace reprise::cli
