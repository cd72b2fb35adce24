#ifndef COMMON_KERNELS_CUDA_EXCHANGE_CUH_
#define COMMON_KERNELS_CUDA_EXCHANGE_CUH_

#include <cstdint>

#include "common/kernels/cuda/primitives.cuh"

namespace reprise::kernels::cuda {

// Lives in shared memory, and passes messages of kWords between the kBlocks blocks of a cluster (sm_90 and newer). In
// each round every block sends one to every block, itself included. With kBroadcast they are all its own message.
//
// Every thread calls Open, then Send and Receive for rounds 0, 1, 2..., then Close. A round's messages are written
// after the Receive before it, and read before the Send after it. So no block is more than a round ahead of another,
// and two sets of buffers are enough. The GPU starts a cluster's blocks together, so waiting for one cannot deadlock.
template <int kBlocks, int kWords, bool kBroadcast>
class Exchange {
 public:
  __device__ static int Rank() { return blockIdx.x % kBlocks; }

  __device__ void Open() {
#if __CUDA_ARCH__ >= 900
    if (threadIdx.x < 2) {
      asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" ::"r"(Address(&arrived_[threadIdx.x])) : "memory");
    }
    SyncCluster();
#endif
  }

  // Where to write the message for `block`.
  __device__ uint32_t* To(int round, int block) {
    return kBroadcast || block == Rank() ? inbox_[round % 2][Rank()] : outbox_[round % 2][block];
  }

  __device__ void Send(int round) {
#if __CUDA_ARCH__ >= 900
    constexpr int kBytes = kWords * sizeof(uint32_t);
    // The copy engine must see what this thread wrote.
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
    __syncthreads();
    if (threadIdx.x % kWarpSize != 0) return;
    const uint32_t arrived = Address(&arrived_[round % 2]), slot = Address(inbox_[round % 2][Rank()]);
    for (int distance = threadIdx.x / kWarpSize; distance < kBlocks; distance += blockDim.x / kWarpSize) {
      const int block = (Rank() + distance) % kBlocks;
      if (distance == 0) {
        asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(arrived),
                     "n"((kBlocks - 1) * kBytes)
                     : "memory");
      } else {
        asm volatile(
            "cp.async.bulk.shared::cluster.shared::cta.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(
                InBlock(slot, block)),
            "r"(Address(To(round, block))), "n"(kBytes), "r"(InBlock(arrived, block))
            : "memory");
      }
    }
#endif
  }

  // The messages, [kBlocks, kWords] by sender.
  __device__ const uint32_t* Receive(int round) {
#if __CUDA_ARCH__ >= 900
    __syncwarp();
    for (uint32_t done = 0; done == 0;) {
      asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"
                   : "=r"(done)
                   : "r"(Address(&arrived_[round % 2])), "r"(round / 2 % 2)
                   : "memory");
    }
    __syncwarp();
#endif
    return &inbox_[round % 2][0][0];
  }

  // A block's shared memory must outlast the copies from it.
  __device__ void Close() { SyncCluster(); }

 private:
  __device__ static uint32_t Address(const void* shared) { return __cvta_generic_to_shared(shared); }

  __device__ static uint32_t InBlock(uint32_t address, int block) {
#if __CUDA_ARCH__ >= 900
    asm("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(address) : "r"(block));
#endif
    return address;
  }

  __device__ static void SyncCluster() {
#if __CUDA_ARCH__ >= 900
    asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
#endif
  }

  alignas(128) uint32_t inbox_[2][kBlocks][kWords];
  uint32_t outbox_[2][kBroadcast ? 1 : kBlocks][kWords];
  uint64_t arrived_[2];
};

// A block on its own, on any GPU. The caller puts a __syncthreads between reading a message and writing the next.
template <int kWords, bool kBroadcast>
class Exchange<1, kWords, kBroadcast> {
 public:
  __device__ static int Rank() { return 0; }
  __device__ void Open() {}
  __device__ uint32_t* To(int round, int block) { return message_; }
  __device__ void Send(int round) { __syncthreads(); }
  __device__ const uint32_t* Receive(int round) { return message_; }
  __device__ void Close() {}

 private:
  alignas(128) uint32_t message_[kWords];
};

}  // namespace reprise::kernels::cuda

#endif  // COMMON_KERNELS_CUDA_EXCHANGE_CUH_
