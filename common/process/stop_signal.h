#ifndef COMMON_PROCESS_STOP_SIGNAL_H_
#define COMMON_PROCESS_STOP_SIGNAL_H_

namespace reprise {

// From now on SIGINT, SIGTERM and SIGHUP only make StopRequested true, and a closed pipe is an error, not a signal.
void CatchStopSignals();

bool StopRequested();
// How many such signals have arrived.
int StopRequestCount();

}  // namespace reprise

#endif  // COMMON_PROCESS_STOP_SIGNAL_H_
