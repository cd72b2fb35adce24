#include "replay_server/binding/shared_sampler.h"

#include <unistd.h>

#include <string>
#include <utility>
#include <vector>

#include "replay_server/client/tables.h"

namespace reprise::replay::binding {
namespace {

template <typename Element>
void AppendBytes(const std::vector<Element>& elements, std::string& payload) {
  payload.append(reinterpret_cast<const char*>(elements.data()), elements.size() * sizeof(Element));
}

template <typename Element>
std::vector<Element> ConsumeBytes(size_t count, std::string_view& payload) {
  std::vector<Element> elements(count);
  payload.remove_prefix(payload.copy(reinterpret_cast<char*>(elements.data()), count * sizeof(Element)));
  return elements;
}

}  // namespace

absl::StatusOr<Message> SharedSampler::Open(const Channel& channel, const Json& fields) {
  const SamplerOptions options{.addresses = fields.at("addresses"),
                               .table = fields.at("table"),
                               .connect_timeout = Timeout(fields),
                               .batch_items = fields.at("batch_items"),
                               .importance_exponent = fields.at("importance_exponent"),
                               .prefetch_batches = fields.at("prefetch_batches"),
                               .threads = fields.at("threads"),
                               .allocate = [this, &channel](int64_t bytes) { return Allocate(channel, bytes); }};
  ABSL_ASSIGN_OR_RETURN(sampler_, Sampler::Connect(options));
  v1::GetTableResponse found;
  for (const std::string& address : options.addresses) {  // On some it may still be only declared.
    ABSL_ASSIGN_OR_RETURN(found, GetTable(address, options.table, options.connect_timeout));
    if (!found.table().row_columns().empty()) break;
  }
  ABSL_ASSIGN_OR_RETURN(const Json table, ToJson(found.table()));
  const BatchLayout layout = BatchLayout::Of(found.table(), options.batch_items);
  return Message{{{"table", table},
                  {"columns", layout.row_columns},
                  {"extras", layout.item_columns},
                  {"weights", layout.weights},
                  {"bytes", layout.bytes}}};
}

absl::StatusOr<Message> SharedSampler::Next(const Json& fields) {
  for (const Json& offset : fields.at("released")) lent_.erase(offset.get<int64_t>());
  ABSL_ASSIGN_OR_RETURN(Batch batch, sampler_->Next(Timeout(fields)));
  const absl::MutexLock lock(mutex_);
  const int64_t offset = offsets_.at(batch.memory.get());
  lent_[offset] = std::move(batch.memory);
  Message reply{
      {{"offset", offset}, {"shard", batch.keys.shard}, {"boot", batch.keys.boot}, {"table_items", batch.table_items}}};
  AppendBytes(batch.keys.items, reply.payload);
  AppendBytes(batch.probabilities, reply.payload);
  return reply;
}

absl::StatusOr<Message> SharedSampler::UpdatePriorities(const Json& fields, std::string_view payload) {
  const size_t count = payload.size() / (sizeof(uint64_t) + sizeof(float));
  const BatchKeys keys{
      .shard = fields.at("shard"), .boot = fields.at("boot"), .items = ConsumeBytes<uint64_t>(count, payload)};
  ABSL_RETURN_IF_ERROR(sampler_->UpdatePriorities(keys, ConsumeBytes<float>(count, payload)));
  return Message{};
}

std::shared_ptr<std::byte> SharedSampler::Allocate(const Channel& channel, int64_t bytes) {
  const absl::MutexLock lock(mutex_);
  std::shared_ptr<std::byte> memory = channel.MapData(allocated_bytes_, bytes);
  offsets_[memory.get()] = allocated_bytes_;
  const int64_t page = getpagesize();
  allocated_bytes_ += (bytes + page - 1) / page * page;
  return memory;
}

}  // namespace reprise::replay::binding
