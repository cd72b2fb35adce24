#include "replay_server/client/writer.h"

#include <algorithm>
#include <atomic>
#include <deque>
#include <unordered_map>
#include <utility>

#include "absl/log/absl_check.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "common/base/status.h"
#include "replay_server/client/block_builder.h"
#include "replay_server/client/link.h"
#include "replay_server/client/shard.h"
#include "replay_server/client/stream_window.h"
#include "replay_server/sync/mailbox.h"

namespace reprise::replay {
namespace {

// With one item more, a block still fits in a message.
constexpr int64_t kMaxBlockBytes = 256 << 20;
// For each shard. More would only let a writer run further ahead of the limiter.
constexpr size_t kMaxUnacknowledgedBlocks = 2;

// The blocks on their way to one shard. A block is kept until it is acknowledged.
class ShardWriter {
 public:
  using Responses = Mailbox<std::pair<ShardWriter*, v1::InsertResponse>>;

  ShardWriter(const Shard& shard, const std::vector<v1::TableSpec>& tables, absl::Span<const TableFormat> formats,
              absl::Duration patience, Responses& responses)
      : builder_(formats),
        link_(shard.name(), patience, [this, &tables] { return Open(tables); },
              {.bind = [&shard](auto* context, auto* call) { shard.stub().async()->Insert(context, call); },
               .on_response = [this, &responses](auto got) { responses.Put({this, std::move(got)}); },
               .on_end =
                   [this, &responses] {
                     ended_ = true;
                     responses.Wake();
                   }}) {}

  // The block being built, for one more entry.
  BlockBuilder& Edit() {
    if (first_held_ == 0 && (!opened_ || ended_)) StartHolding();
    if (builder_.entries() == 0) started_ = absl::Now();
    return builder_;
  }

  // Sends the block being built, if it was started by then.
  void SendIfStartedBy(absl::Time time) {
    if (builder_.entries() == 0 || started_ > time) return;
    auto request = std::make_shared<v1::InsertRequest>();
    *request->mutable_block() = builder_.Finish(++last_sequence_);
    if (opened_) link_.Send(request);
    unacknowledged_.push_back(std::move(request));
  }

  void Handle(const v1::InsertResponse& response) {
    link_.Heard();
    if (writer_ != 0 && (response.boot() != boot_ || response.writer() != writer_)) StartOver();
    boot_ = response.boot();
    writer_ = response.writer();
    while (!unacknowledged_.empty() && unacknowledged_.front()->block().sequence() <= response.stored_blocks()) {
      unacknowledged_.pop_front();
    }
    if (opened_ || ended_) return;
    opened_ = true;
    first_held_ = 0;
    for (const auto& request : unacknowledged_) link_.Send(request);
  }

  Link<v1::InsertRequest, v1::InsertResponse>& link() { return link_; }
  size_t unacknowledged_blocks() const { return unacknowledged_.size(); }
  int64_t dropped_items() const { return dropped_items_; }
  // Changes when the shard may have lost the streams' earlier rows.
  int64_t segment() const { return segment_; }

 private:
  v1::InsertRequest Open(const std::vector<v1::TableSpec>& tables) {
    opened_ = false;
    ended_ = false;
    v1::InsertRequest request;
    *request.mutable_open()->mutable_table() = tables[0];
    request.mutable_open()->mutable_more_tables()->Add(tables.begin() + 1, tables.end());
    request.mutable_open()->set_boot(boot_);
    request.mutable_open()->set_writer(writer_);
    return request;
  }

  // The shard may come back with no earlier rows, so the blocks built while it is away must need none.
  void StartHolding() {
    SendIfStartedBy(absl::InfiniteFuture());
    first_held_ = last_sequence_ + 1;
    ++segment_;
  }

  // The shard does not know this writer. Only the held blocks can still be stored.
  void StartOver() {
    if (first_held_ == 0) StartHolding();
    while (!unacknowledged_.empty() && unacknowledged_.front()->block().sequence() < first_held_) {
      dropped_items_ += unacknowledged_.front()->block().streams_size();
      unacknowledged_.pop_front();
    }
    last_sequence_ = 0;
    first_held_ = 1;
    for (const auto& request : unacknowledged_) request->mutable_block()->set_sequence(++last_sequence_);
  }

  BlockBuilder builder_;
  absl::Time started_;
  std::deque<std::shared_ptr<v1::InsertRequest>> unacknowledged_;
  uint64_t last_sequence_ = 0;
  bool opened_ = false;              // Whether the present call has had its first response.
  std::atomic<bool> ended_ = false;  // Whether it has ended.
  uint64_t first_held_ = 0;          // Blocks from this one on have never been sent. 0 if there are none.
  uint64_t boot_ = 0;
  uint64_t writer_ = 0;
  int64_t segment_ = 0;
  int64_t dropped_items_ = 0;
  Link<v1::InsertRequest, v1::InsertResponse> link_;
};

class ShardedWriter final : public MultiTableWriter {
 public:
  ShardedWriter(WriterOptions options, std::vector<Shard> connections, std::vector<v1::TableSpec> tables,
                std::vector<TableFormat> formats)
      : options_(std::move(options)),
        connections_(std::move(connections)),
        tables_(std::move(tables)),
        formats_(std::move(formats)),
        longest_(*std::ranges::max_element(formats_, {}, &TableFormat::window_rows)) {
    for (const Shard& shard : connections_) {
      shards_.emplace_back(shard, tables_, formats_, options_.connect_timeout, responses_);
    }
    Poll(absl::Now());
  }

  int OpenStream() override {
    ShardWriter& shard = shards_[(options_.first_shard + static_cast<size_t>(next_stream_)) % shards_.size()];
    streams_.emplace(next_stream_, Stream{.shard = &shard, .window = StreamWindow(longest_)});
    return next_stream_++;
  }

  void Append(int stream, int64_t rows, absl::Span<const void* const> columns) override {
    ABSL_CHECK_EQ(columns.size(), tables_[0].row_columns_size());
    ABSL_CHECK_GE(rows, 0);
    Find(stream).window.Append(rows, columns);
  }

  absl::Status AddItem(int id, absl::Span<const void* const> item_columns, std::optional<double> priority) override {
    return AddItemTo(0, id, item_columns, priority);
  }

  absl::Status AddItemTo(int table, int id, absl::Span<const void* const> item_columns,
                         std::optional<double> priority) override {
    Stream& stream = Find(id);
    ABSL_CHECK_LT(static_cast<size_t>(table), formats_.size());
    const TableFormat& format = formats_[table];
    ABSL_CHECK_EQ(item_columns.size(), format.item.columns.size());
    if (priority) {
      ABSL_RETURN_IF_ERROR(ValidatePriority(*priority));
    }
    if (stream.window.rows() < format.window_rows) {
      return absl::FailedPreconditionError(
          absl::StrCat("an item needs ", format.window_rows, " rows, but stream ", id, " has ", stream.window.rows()));
    }
    BlockBuilder& block = stream.shard->Edit();  // It may start a segment.
    if (stream.segment != stream.shard->segment()) stream.sent_rows = 0;
    const int64_t rows = std::min(stream.window.rows() - stream.sent_rows, longest_.window_rows);
    stream.segment = stream.shard->segment();
    stream.sent_rows = stream.window.rows();
    block.AddItem(table, id, stream.window, rows, item_columns, priority);
    if (IsFull(block)) stream.shard->SendIfStartedBy(absl::InfiniteFuture());
    return absl::OkStatus();
  }

  void CloseStream(int id) override {
    ShardWriter& shard = *Find(id).shard;
    streams_.erase(id);
    BlockBuilder& block = shard.Edit();
    block.CloseStream(id);
    if (IsFull(block)) shard.SendIfStartedBy(absl::InfiniteFuture());
  }

  absl::Status WaitForRoom(absl::Duration timeout) override {
    const absl::Time now = absl::Now();
    Poll(now);
    for (ShardWriter& shard : shards_) shard.SendIfStartedBy(now - options_.block_age);
    if (FindBacklog(kMaxUnacknowledgedBlocks) == nullptr) return status_;
    return SendAllAndWait(kMaxUnacknowledgedBlocks, timeout);  // Other shards must not starve meanwhile.
  }

  absl::Status Flush(absl::Duration timeout) override { return SendAllAndWait(0, timeout); }

  const std::vector<v1::TableSpec>& tables() const override { return tables_; }

  int64_t dropped_items() const override {
    int64_t items = 0;
    for (const ShardWriter& shard : shards_) items += shard.dropped_items();
    return items;
  }

 private:
  struct Stream {
    ShardWriter* shard;
    StreamWindow window;
    int64_t segment = 0;
    int64_t sent_rows = 0;  // Where its last item in that segment ended.
  };

  Stream& Find(int stream) {
    const auto found = streams_.find(stream);
    ABSL_CHECK(found != streams_.end()) << "stream " << stream << " is not open";
    return found->second;
  }

  bool IsFull(const BlockBuilder& block) const {
    return block.entries() >= options_.block_items || block.bytes() >= options_.block_bytes ||
           block.unpacked_bytes() > kMaxUnpackedBlockBytes - kMaxItemBytes;
  }

  ShardWriter* FindBacklog(size_t blocks) {
    const auto found =
        std::ranges::find_if(shards_, [&](auto& shard) { return shard.unacknowledged_blocks() > blocks; });
    return found == shards_.end() ? nullptr : &*found;
  }

  // Returns when a link next needs a Poll.
  absl::Time Poll(absl::Time now) {
    for (const auto& [shard, response] : responses_.TakeAll()) shard->Handle(response);
    absl::Time next = absl::InfiniteFuture();
    for (ShardWriter& shard : shards_) {
      if (status_.ok()) status_ = shard.link().Maintain(now);
      next = std::min(next, shard.link().next_attempt());
    }
    return next;
  }

  absl::Status SendAllAndWait(size_t unacknowledged_blocks, absl::Duration timeout) {
    const absl::Time deadline = absl::Now() + timeout;
    for (ShardWriter& shard : shards_) shard.SendIfStartedBy(absl::InfiniteFuture());
    while (true) {
      const absl::Time now = absl::Now();
      const absl::Time next_poll = Poll(now);
      ShardWriter* const behind = FindBacklog(unacknowledged_blocks);
      if (behind == nullptr || !status_.ok()) return status_;
      if (now >= deadline) return absl::DeadlineExceededError(behind->link().Describe("is holding inserts back"));
      responses_.Wait(std::min(deadline, next_poll) - now);
    }
  }

  const WriterOptions options_;
  const std::vector<Shard> connections_;
  const std::vector<v1::TableSpec> tables_;
  const std::vector<TableFormat> formats_;
  const TableFormat& longest_;  // Each stream keeps, and sends, the rows of this table's window.
  ShardWriter::Responses responses_;
  std::deque<ShardWriter> shards_;
  std::unordered_map<int, Stream> streams_;
  int next_stream_ = 0;
  absl::Status status_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Writer>> Writer::Connect(WriterOptions options) {
  v1::TableSpec table;
  table.set_name(options.table);
  return MultiTableWriter::Connect(std::move(options), {table});
}

absl::StatusOr<std::unique_ptr<MultiTableWriter>> MultiTableWriter::Connect(WriterOptions options,
                                                                            const std::vector<v1::TableSpec>& tables) {
  if (options.first_shard < 0 || options.block_items < 1 || options.block_items > kMaxBlockItems ||
      options.block_bytes < 1 || options.block_bytes > kMaxBlockBytes) {
    return absl::InvalidArgumentError(absl::StrCat("a writer needs block_items of 1 to ", kMaxBlockItems,
                                                   ", block_bytes of 1 to ", kMaxBlockBytes,
                                                   ", and a first_shard that is not negative"));
  }
  const absl::Time deadline = absl::Now() + options.connect_timeout;
  std::vector<Shard> shards(options.addresses.begin(), options.addresses.end());
  std::vector<v1::TableSpec> specs;
  std::vector<TableFormat> formats;
  for (const v1::TableSpec& wanted : tables) {
    ABSL_ASSIGN_OR_RETURN(specs.emplace_back(), FindTable(shards, wanted, deadline));
    ABSL_ASSIGN_OR_RETURN(formats.emplace_back(), TableFormat::Of(specs.back()));
  }
  ABSL_RETURN_IF_ERROR(ValidateWriterTables(specs));
  return std::make_unique<ShardedWriter>(std::move(options), std::move(shards), std::move(specs), std::move(formats));
}

}  // namespace reprise::replay
