#ifndef DEPLOY_LOCAL_ORPHANAGE_H_
#define DEPLOY_LOCAL_ORPHANAGE_H_

#include <sys/types.h>

#include <set>

namespace reprise {

// While it exists, descendants that lose their parent become this process's children, even those in a session of their
// own. Its destructor kills them. Children from before it, such as a shell's `> >(tee log)`, are left alone.
class Orphanage {
 public:
  Orphanage();
  Orphanage(const Orphanage&) = delete;
  Orphanage& operator=(const Orphanage&) = delete;
  ~Orphanage();

  // Reaps the orphans that have ended, so that they do not pile up. `owned` are children that something else reaps.
  void Reap(const std::set<pid_t>& owned) const;

 private:
  std::set<pid_t> NewChildren() const;

  std::set<pid_t> earlier_;
  int was_subreaper_ = 0;
};

}  // namespace reprise

#endif  // DEPLOY_LOCAL_ORPHANAGE_H_
