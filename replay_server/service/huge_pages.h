#ifndef REPLAY_SERVER_SERVICE_HUGE_PAGES_H_
#define REPLAY_SERVER_SERVICE_HUGE_PAGES_H_

#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>

namespace reprise::replay {

// How far the heap should grow at a time (M_TOP_PAD), so that AdviseHugePages sees memory before it is touched.
inline constexpr int kHeapStepBytes = 64 << 20;

// Asks for huge pages where a large heap has grown since the last call. Filling a table then takes far fewer page
// faults, and sampling it fewer TLB misses. A small heap is left alone, as a huge page that is partly used would count
// for more.
inline void AdviseHugePages() {
  constexpr uintptr_t kHugePage = 2 << 20;
  constexpr uintptr_t kSmallHeap = 256 << 20;
  const uintptr_t end = reinterpret_cast<uintptr_t>(sbrk(0)) / kHugePage * kHugePage;
  static const uintptr_t start = end + kSmallHeap;
  static std::atomic<uintptr_t> advised_end = 0;
  if (advised_end.exchange(end) < end && start < end)
    madvise(reinterpret_cast<void*>(start), end - start, MADV_HUGEPAGE);
}

}  // namespace reprise::replay

#endif  // REPLAY_SERVER_SERVICE_HUGE_PAGES_H_
