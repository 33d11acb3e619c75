#include "worker/spawn.h"

#include "pg/session.h"
#include "pg/type.h"

namespace tablesync::worker {
namespace {

using core::Error;
namespace sqlstate = core::sqlstate;

constexpr long kPollMilliseconds = 200;

// The task's text follows it in the segment.
struct Envelope {
  Oid database;
  Oid role;
  Latch* sender;
  std::size_t task_length;
  pg_atomic_uint32 has_reply;
  std::array<char, 6> sqlstate;  // empty for success
  std::array<char, 512> message;
};

Envelope& EnvelopeOf(dsm_segment* segment) {
  return *static_cast<Envelope*>(dsm_segment_address(segment));
}

char* TaskOf(Envelope& envelope) { return reinterpret_cast<char*>(&envelope + 1); }

class Segment : pg::NonCopyable {
 public:
  explicit Segment(std::size_t size) : segment_(pg::Call(dsm_create, size, 0)) {
    pg::Call(dsm_pin_mapping, segment_);
  }
  ~Segment() { dsm_detach(segment_); }
  [[nodiscard]] dsm_segment* get() const { return segment_; }

 private:
  dsm_segment* segment_;
};

}  // namespace

BackgroundWorker DescribeWorker(const char* main_function, const std::string& name) {
  BackgroundWorker worker{};
  worker.bgw_flags = BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION;
  worker.bgw_start_time = BgWorkerStart_RecoveryFinished;
  worker.bgw_restart_time = BGW_NEVER_RESTART;
  strlcpy(worker.bgw_library_name, "pg_tablesync", sizeof worker.bgw_library_name);
  strlcpy(worker.bgw_function_name, main_function, sizeof worker.bgw_function_name);
  strlcpy(worker.bgw_name, ("pg_tablesync " + name).c_str(), sizeof worker.bgw_name);
  strlcpy(worker.bgw_type, worker.bgw_name, sizeof worker.bgw_type);
  return worker;
}

void SpawnWorker(const WorkerRequest& request, const std::function<bool()>& keep_waiting) {
  const Segment segment(sizeof(Envelope) + request.task.size());
  Envelope& envelope = EnvelopeOf(segment.get());
  envelope.database = MyDatabaseId;
  envelope.role = request.role;
  envelope.sender = MyLatch;
  envelope.task_length = request.task.size();
  pg_atomic_init_u32(&envelope.has_reply, 0);
  request.task.copy(TaskOf(envelope), request.task.size());

  BackgroundWorker worker = DescribeWorker(request.main_function, request.name);
  worker.bgw_main_arg = UInt32GetDatum(dsm_segment_handle(segment.get()));
  worker.bgw_notify_pid = MyProcPid;
  BackgroundWorkerHandle* handle = nullptr;
  if (!pg::Call(RegisterDynamicBackgroundWorker, &worker, &handle)) {
    throw Error(sqlstate::kConfigurationLimit, "no background worker slot is free",
                "Raise max_worker_processes, or try again later.");
  }
  for (;;) {
    pid_t pid = 0;
    const bool has_stopped = pg::Call(GetBackgroundWorkerPid, handle, &pid) == BGWH_STOPPED;
    if (pg_atomic_read_u32(&envelope.has_reply) != 0) break;
    if (has_stopped) {
      throw Error(sqlstate::kWrongState, "the background worker could not start",
                  "The server log says why. The job's owner must be allowed to connect.");
    }
    if (!keep_waiting()) {
      pg::Call(TerminateBackgroundWorker, handle);
      throw Error(sqlstate::kObjectInUse, "the background worker did not start in time");
    }
    pg::WaitForLatch(kPollMilliseconds);
  }
  pfree(handle);
  pg_read_barrier();
  if (envelope.sqlstate[0] != '\0') throw Error(envelope.sqlstate.data(), envelope.message.data());
}

ReceivedRequest::ReceivedRequest(Datum argument) {
  pqsignal(SIGTERM, die);
  BackgroundWorkerUnblockSignals();
  segment_ = pg::Call(dsm_attach, DatumGetUInt32(argument));
  if (segment_ == nullptr) proc_exit(0);  // the sender gave up
  Envelope& envelope = EnvelopeOf(segment_);
  task_.assign(TaskOf(envelope), envelope.task_length);
  pg::Call(BackgroundWorkerInitializeConnectionByOid, envelope.database, envelope.role, 0);
  pg::UseWorkerDefaults();
}

bool ReceivedRequest::Reply(const std::function<void()>& first_step) {
  Envelope& envelope = EnvelopeOf(segment_);
  envelope.sqlstate = {};
  try {
    first_step();
  } catch (const Error& error) {
    strlcpy(envelope.sqlstate.data(), error.sqlstate.c_str(), envelope.sqlstate.size());
    strlcpy(envelope.message.data(), pg::Clip(error.message, envelope.message.size() - 1).c_str(),
            envelope.message.size());
  }
  const bool succeeded = envelope.sqlstate[0] == '\0';
  pg_write_barrier();
  pg_atomic_write_u32(&envelope.has_reply, 1);
  SetLatch(envelope.sender);
  pg::Call(dsm_detach, segment_);
  return succeeded;
}

}  // namespace tablesync::worker
