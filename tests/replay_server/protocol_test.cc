// What a client in another language would see, and broken connections.
#include "common/process/private_folder.h"
#include "common/rpc/rpc.h"
#include "replay_server/service/server.h"
#include "reprise/v1/replay.grpc.pb.h"
#include "tests/replay_server/direct_client.h"
#include "tests/replay_server/relay.h"
#include "tests/replay_server/remote_client.h"

namespace reprise::replay {
namespace {

using ::absl::StatusCode;

class ProtocolTest : public ::testing::Test {
 protected:
  // Sends the requests on one call, and returns its responses and how it ended.
  template <typename Response, typename Stream, typename Request>
  static std::pair<std::vector<Response>, absl::Status> Exchange(Stream stream, const std::vector<Request>& requests) {
    for (const Request& request : requests) stream->Write(request);
    stream->WritesDone();
    std::vector<Response> responses;
    for (Response response; stream->Read(&response);) responses.push_back(response);
    return {responses, rpc::FromGrpc(stream->Finish())};
  }
  auto InsertCall(const std::vector<v1::InsertRequest>& requests) {
    grpc::ClientContext context;
    return Exchange<v1::InsertResponse>(stub_->Insert(&context), requests);
  }
  auto SampleCall(const std::vector<v1::SampleRequest>& requests) {
    grpc::ClientContext context;
    return Exchange<v1::SampleResponse>(stub_->Sample(&context), requests);
  }

  v1::InsertRequest OpenWriter(const v1::InsertResponse& earlier = {}) const {
    v1::InsertRequest request;
    *request.mutable_open()->mutable_table() = spec_;
    request.mutable_open()->set_boot(earlier.boot());
    request.mutable_open()->set_writer(earlier.writer());
    return request;
  }
  v1::InsertRequest OneItem() {
    maker_.Add(0);
    v1::InsertRequest request;
    *request.mutable_block() = maker_.Finish();
    return request;
  }
  v1::SampleRequest OpenSampler(int batch_items, int batches) const {
    v1::SampleRequest request;
    *request.mutable_open()->mutable_table() = spec_;
    request.mutable_open()->set_batch_items(batch_items);
    request.set_batches(batches);
    return request;
  }

  v1::TableSpec spec_ = TestTable(4);
  BlockMaker maker_{spec_};
  std::unique_ptr<PrivateFolder> folder_ = Must(PrivateFolder::Create());
  std::string address_ = folder_->SocketAddress("shard");
  std::unique_ptr<Server> server_ = Must(Server::Start(address_));
  std::unique_ptr<v1::ReplayService::Stub> stub_ = v1::ReplayService::NewStub(rpc::Connect(address_));
};

TEST_F(ProtocolTest, AResentBlockIsStoredOnce) {
  ASSERT_OK(CreateTable(address_, spec_, kLong));
  const v1::InsertRequest first = OneItem();
  const auto [responses, status] = InsertCall({OpenWriter(), first});
  ASSERT_OK(status);
  ASSERT_EQ(responses.size(), 2);
  const auto [resumed, resumed_status] = InsertCall({OpenWriter(responses[0]), first, OneItem()});
  ASSERT_OK(resumed_status);
  EXPECT_EQ(resumed.front().stored_blocks(), 1);
  EXPECT_EQ(resumed.back().stored_blocks(), 2);
  EXPECT_EQ(Statistics(address_).inserted_items(), 2);

  const auto [batches, sample_status] = SampleCall({OpenSampler(5, 3)});
  ASSERT_OK(sample_status);
  ASSERT_EQ(batches.size(), 3);
  EXPECT_OK(UnpackAndCheck(spec_, batches[2].batch()).status());
}

TEST_F(ProtocolTest, RequestsOutOfPlaceAreRefused) {
  EXPECT_THAT(InsertCall({OpenWriter()}).second, IsError(StatusCode::kNotFound, "'test'"));
  ASSERT_OK(CreateTable(address_, spec_, kLong));
  EXPECT_THAT(InsertCall({OneItem()}).second, IsError(StatusCode::kInvalidArgument, "starts with `open`"));
  EXPECT_THAT(InsertCall({OpenWriter(), OpenWriter()}).second, IsError(StatusCode::kInvalidArgument, "`block`"));
  EXPECT_THAT(SampleCall({{}}).second, IsError(StatusCode::kInvalidArgument, "`open`"));
  EXPECT_THAT(SampleCall({OpenSampler(1 << 30, 1)}).second, IsError(StatusCode::kInvalidArgument, "batch_items"));
  spec_.set_window_rows(5);
  EXPECT_THAT(InsertCall({OpenWriter()}).second, IsError(StatusCode::kFailedPrecondition, "of 5 rows"));
  EXPECT_THAT(SampleCall({OpenSampler(1, 1)}).second, IsError(StatusCode::kFailedPrecondition, "of 5 rows"));
}

TEST_F(ProtocolTest, APriorityUpdateIsReadWhileADrawIsBlocked) {
  ASSERT_OK(CreateTable(address_, spec_, kLong));
  v1::SampleRequest update;
  *update.mutable_update() = Update(0, 0, -1);  // Its refusal shows that it was read.
  EXPECT_THAT(SampleCall({OpenSampler(1, 1), update}).second, IsError(StatusCode::kInvalidArgument, "priority"));
}

TEST_F(ProtocolTest, ABlockedInsertEndsAtItsDeadline) {
  SetLimiter(spec_, 0, 1, 0);
  ASSERT_OK(CreateTable(address_, spec_, kLong));
  grpc::ClientContext context;
  context.set_deadline(absl::ToChronoTime(absl::Now() + absl::Milliseconds(500)));
  const auto status =
      Exchange<v1::InsertResponse>(stub_->Insert(&context), std::vector{OpenWriter(), OneItem(), OneItem()}).second;
  EXPECT_FALSE(status.ok());
  EXPECT_LE(Statistics(address_).inserted_items(), 1);
}

TEST_F(ProtocolTest, AWriterWhoseConnectionKeepsBreakingStoresEachItemOnce) {
  spec_ = TestTable(4, v1::SELECTOR_FIFO);
  ASSERT_OK(CreateTable(address_, spec_, kLong));
  const Relay relay(folder_->path() / "relay", folder_->path() / "shard", 25'000);
  const auto writer =
      Must(Writer::Connect({.addresses = {folder_->SocketAddress("relay")}, .table = "test", .block_items = 10}));
  Tape tape(*writer, 0, 4);
  std::vector<Tag> written;
  for (int item = 0; item < 1000; ++item) {
    written.push_back(tape.Add(2));
    ASSERT_OK(writer->WaitForRoom(kLong));
  }
  ASSERT_OK(writer->Flush(kLong));
  EXPECT_GE(relay.cuts(), 5);
  EXPECT_EQ(writer->dropped_items(), 0);
  EXPECT_EQ(Statistics(address_).inserted_items(), 1000);
  EXPECT_EQ(NextTags(*Must(Sampler::Connect({.addresses = {address_}, .table = "test", .batch_items = 1000})), spec_),
            written);
}

}  // namespace
}  // namespace reprise::replay
