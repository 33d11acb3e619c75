// Starts a background worker with a request, and gets one reply back. Both travel in a segment of
// dynamic shared memory, so this works without preloading.
#pragma once

#include "core/options.h"
#include "pg/guard.h"

namespace tablesync::worker {

BackgroundWorker DescribeWorker(const char* main_function, const std::string& name);

struct WorkerRequest {
  const char* main_function;
  std::string name;
  Oid role = InvalidOid;  // to connect as; none for the bootstrap superuser
  std::string task;
};

// Returns when the worker has replied, or `keep_waiting` says no. Throws the worker's error, or
// one with kConfigurationLimit if no worker slot is free.
void SpawnWorker(const WorkerRequest& request, const std::function<bool()>& keep_waiting);

// The worker's side. The constructor connects to the sender's database.
class ReceivedRequest : pg::NonCopyable {
 public:
  explicit ReceivedRequest(Datum argument);

  [[nodiscard]] const std::string& task() const { return task_; }

  // Replies with the outcome of `first_step`, and returns whether it succeeded.
  bool Reply(const std::function<void()>& first_step);

 private:
  dsm_segment* segment_;
  std::string task_;
};

}  // namespace tablesync::worker
