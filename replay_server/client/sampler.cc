#include "replay_server/client/sampler.h"

#include <algorithm>
#include <atomic>
#include <deque>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "common/base/status.h"
#include "replay_server/client/importance.h"
#include "replay_server/client/link.h"
#include "replay_server/client/shard.h"
#include "replay_server/client/unpacker.h"
#include "replay_server/sync/mailbox.h"

namespace reprise::replay {
namespace {

constexpr int kMaxPrefetchBatches = 1024;
constexpr int kMaxThreads = 1024;
constexpr size_t kMaxUnsentRequests = 1 << 14;
// Without prefetch, between two rounds in which no shard had a batch.
constexpr absl::Duration kPollPause = absl::Milliseconds(5);

struct ShardedTable {
  std::vector<Shard> shards;
  v1::TableSpec spec;
};

// A shard's response, with its batch unpacked if it has one.
struct Arrival {
  int shard = 0;
  int64_t call = 0;
  int64_t inserts_wanted = 0;
  std::shared_ptr<const v1::SampledBatch> batch;
  absl::StatusOr<std::shared_ptr<std::byte>> memory = nullptr;
};

class ShardedSampler final : public Sampler {
 public:
  ShardedSampler(SamplerOptions options, ShardedTable table, TableFormat format)
      : options_(std::move(options)),
        table_(std::move(table)),
        weights_(static_cast<int>(table_.shards.size()), options_.importance_exponent),
        unpacker_(std::move(format), BatchLayout::Of(table_.spec, options_.batch_items), options_) {
    for (int shard = 0; shard < std::ssize(table_.shards); ++shard) sources_.emplace_back(*this, shard);
    Poll(absl::Now());
  }

  absl::StatusOr<Batch> Next(absl::Duration timeout) override {
    const absl::Time deadline = absl::Now() + timeout;
    for (Source& source : sources_) {
      if (source.unasked_batches > 0) Ask(source, {});
    }
    next_round_ = absl::InfinitePast();
    while (true) {
      const absl::Time now = absl::Now();
      absl::Time next_poll = Poll(now);
      ABSL_RETURN_IF_ERROR(status_);
      if (!ready_.empty()) return TakeReady();
      if (options_.prefetch_batches == 0) next_poll = std::min(next_poll, AskInTurn(now));
      // A round is finished first, or a slow answer would change the outcome.
      const absl::Time give_up = asked_call_ == 0 ? deadline : deadline + options_.connect_timeout;
      if (now >= give_up) return absl::DeadlineExceededError(DescribeWait());
      arrivals_.Wait(std::min(give_up, next_poll) - now);
    }
  }

  absl::Status UpdatePriorities(const BatchKeys& keys, absl::Span<const float> priorities) override {
    if (keys.shard < 0 || keys.shard >= std::ssize(sources_)) {
      return absl::InvalidArgumentError(absl::StrCat("there is no shard ", keys.shard));
    }
    v1::PriorityUpdate update;
    update.set_boot(keys.boot);
    update.mutable_keys()->Add(keys.items.begin(), keys.items.end());
    update.mutable_priorities()->Add(priorities.begin(), priorities.end());
    ABSL_RETURN_IF_ERROR(Validate(update));
    if (!UsesPriorities(table_.spec)) return absl::OkStatus();
    if (options_.prefetch_batches == 0) {
      // It must also precede the next insert, which takes the table's maximum.
      v1::UpdatePrioritiesRequest request;
      request.set_table(options_.table);
      *request.mutable_update() = std::move(update);
      return table_.shards[keys.shard]
          .Call(&v1::ReplayService::Stub::UpdatePriorities, request, options_.connect_timeout)
          .status();
    }
    Source& source = sources_[keys.shard];
    if (source.link.unsent() >= kMaxUnsentRequests) {
      return absl::ResourceExhaustedError(source.link.Describe("is not keeping up with priority updates"));
    }
    v1::SampleRequest request;
    *request.mutable_update() = std::move(update);
    Ask(source, std::move(request));
    return absl::OkStatus();
  }

 private:
  struct Source {
    Source(ShardedSampler& sampler, int shard)
        : link(sampler.table_.shards[shard].name(), sampler.options_.connect_timeout,
               [&sampler, this] { return sampler.Open(*this); },
               {.bind = [stub = &sampler.table_.shards[shard].stub()](
                            auto* context, auto* reactor) { stub->async()->Sample(context, reactor); },
                .on_response = [&sampler, this,
                                shard](v1::SampleResponse got) { sampler.Receive(shard, call, std::move(got)); },
                .on_end = [&sampler] { sampler.arrivals_.Wake(); }}) {}

    std::atomic<int64_t> call = 0;  // Counts the link's calls.
    int unasked_batches = 0;
    int64_t inserts_wanted = 0;
    Link<v1::SampleRequest, v1::SampleResponse> link;
  };

  v1::SampleRequest Open(Source& source) {
    ++source.call;
    source.unasked_batches = 0;
    v1::SampleRequest request;
    *request.mutable_open()->mutable_table() = table_.spec;
    request.mutable_open()->set_batch_items(options_.batch_items);
    request.mutable_open()->set_never_wait(options_.prefetch_batches == 0);
    request.set_batches(options_.prefetch_batches);
    return request;
  }

  static void Ask(Source& source, v1::SampleRequest request) {
    request.set_batches(std::exchange(source.unasked_batches, 0));
    source.link.Send(std::move(request));
  }

  // On gRPC's threads.
  void Receive(int shard, int64_t call, v1::SampleResponse response) {
    Arrival arrival{.shard = shard, .call = call, .inserts_wanted = response.inserts_wanted()};
    if (!response.has_batch()) return arrivals_.Put(std::move(arrival));
    arrival.batch.reset(response.release_batch());
    unpacker_.Unpack(arrival.batch, [this, arrival](absl::StatusOr<std::shared_ptr<std::byte>> memory) mutable {
      arrival.memory = std::move(memory);
      arrivals_.Put(std::move(arrival));
    });
  }

  // Returns when a link next needs a Poll.
  absl::Time Poll(absl::Time now) {
    for (Arrival& arrival : arrivals_.TakeAll()) Handle(std::move(arrival), now);
    absl::Time next = absl::InfiniteFuture();
    for (Source& source : sources_) {
      if (status_.ok()) status_ = source.link.Maintain(now);
      next = std::min(next, source.link.next_attempt());
    }
    return next;
  }

  void Handle(Arrival arrival, absl::Time now) {
    Source& source = sources_[arrival.shard];
    if (arrival.call == source.call) {
      source.link.Heard();
      source.inserts_wanted = arrival.inserts_wanted;
    }
    if (arrival.shard == turn_ && arrival.call == asked_call_) PassTurn(arrival.batch != nullptr, now);
    if (arrival.batch == nullptr) return;
    if (!arrival.memory.ok()) status_.Update(WithContext(arrival.memory.status(), table_.shards[arrival.shard].name()));
    ready_.push_back(std::move(arrival));
  }

  // Without prefetch one shard is asked at a time, and one that has no batch is passed over. So which shard gives a
  // batch depends on the tables alone, and never on timing. Returns when to call again.
  absl::Time AskInTurn(absl::Time now) {
    while (now >= next_round_) {
      Source& source = sources_[turn_];
      const bool in_call = source.link.next_attempt() == absl::InfiniteFuture();
      if (in_call && asked_call_ == 0) {
        asked_call_ = source.call;
        source.unasked_batches = 1;
        Ask(source, {});
      }
      if (in_call && asked_call_ == source.call) return absl::InfiniteFuture();
      PassTurn(false, now);
    }
    return next_round_;
  }

  void PassTurn(bool gave_batch, absl::Time now) {
    asked_call_ = 0;
    turn_ = (turn_ + 1) % static_cast<int>(sources_.size());
    empty_turns_ = gave_batch ? 0 : empty_turns_ + 1;
    if (!gave_batch && empty_turns_ % sources_.size() == 0) next_round_ = now + kPollPause;
  }

  Batch TakeReady() {
    Arrival arrival = std::move(ready_.front());
    ready_.pop_front();
    Source& source = sources_[arrival.shard];
    if (options_.prefetch_batches > 0 && arrival.call == source.call) {
      ++source.unasked_batches;
      // With another batch on its way, the request can wait and share a message with this one's priorities.
      if (options_.prefetch_batches == 1 || table_.spec.selector() != v1::SELECTOR_PRIORITIZED) Ask(source, {});
    }
    const v1::SampledBatch& sampled = *arrival.batch;
    weights_.Weigh(arrival.shard, sampled.least_probability(), sampled.probabilities(),
                   reinterpret_cast<float*>(arrival.memory->get() + unpacker_.layout().weights));
    return {.memory = *std::move(arrival.memory),
            .keys = {arrival.shard, sampled.boot(), {sampled.keys().begin(), sampled.keys().end()}},
            .probabilities = {sampled.probabilities().begin(), sampled.probabilities().end()},
            .table_items = sampled.table_items()};
  }

  std::string DescribeWait() const {
    return absl::StrJoin(sources_, "; ", [](std::string* out, const Source& source) {
      *out += source.link.Describe(source.inserts_wanted == 0
                                       ? "has not answered yet"
                                       : absl::StrCat("waits for ", source.inserts_wanted, " more inserted items"));
    });
  }

  const SamplerOptions options_;
  const ShardedTable table_;
  ImportanceWeights weights_;
  std::deque<Arrival> ready_;
  absl::Status status_;

  // Only without prefetch.
  int turn_ = 0;
  int64_t asked_call_ = 0;  // 0 while the shard whose turn it is has not been asked.
  size_t empty_turns_ = 0;
  absl::Time next_round_ = absl::InfinitePast();

  // Each uses those before it, from other threads.
  Mailbox<Arrival> arrivals_;
  Unpacker unpacker_;
  std::deque<Source> sources_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Sampler>> Sampler::Connect(SamplerOptions options) {
  if (options.prefetch_batches < 0 || options.prefetch_batches > kMaxPrefetchBatches || options.threads < 1 ||
      options.threads > kMaxThreads || !(options.importance_exponent >= 0 && options.importance_exponent <= 1)) {
    return absl::InvalidArgumentError(absl::StrCat("a sampler needs prefetch_batches of 0 to ", kMaxPrefetchBatches,
                                                   ", 1 to ", kMaxThreads,
                                                   " threads, and an importance_exponent of 0 to 1"));
  }
  v1::TableSpec wanted;
  wanted.set_name(options.table);
  ShardedTable table{.shards = std::vector<Shard>(options.addresses.begin(), options.addresses.end())};
  ABSL_ASSIGN_OR_RETURN(table.spec, FindTable(table.shards, wanted, absl::Now() + options.connect_timeout));
  ABSL_ASSIGN_OR_RETURN(TableFormat format, TableFormat::Of(table.spec));
  ABSL_RETURN_IF_ERROR(ValidateBatchItems(table.spec, options.batch_items));
  return std::make_unique<ShardedSampler>(std::move(options), std::move(table), std::move(format));
}

}  // namespace reprise::replay
