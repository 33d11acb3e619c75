#include "worker/recorder.h"

#include "catalog/version.h"
#include "pg/session.h"
#include "worker/spawn.h"

namespace tablesync::worker {
namespace {

constexpr int kPatienceMilliseconds = 5000;
constexpr long kSlotWaitMilliseconds = 100;
constexpr int kSlotTries = 10;

const catalog::RunRecords* watched = nullptr;

void RecordTermination(int /*code*/, Datum /*argument*/) {
  if (watched == nullptr) return;
  pg::Entry([] {
    catalog::RunRecords records = *std::exchange(watched, nullptr);
    for (catalog::RunRecord& record : records) {
      record.status = "interrupted";
      record.sqlstate = core::sqlstate::kAdminShutdown;
      record.error = "the session ended during the run";
      record.rows_inserted = record.rows_updated = record.rows_deleted = 0;
    }
    RecordApart(records);
  });
}

}  // namespace

void RecordApart(const catalog::RunRecords& records) {
  const pg::HeldInterrupts held;  // a second cancel must not lose the record
  core::Names lines;
  for (const catalog::RunRecord& record : records) lines.push_back(record.Json());
  const TimestampTz start = GetCurrentTimestamp();
  for (int tries = 1;; ++tries) {
    try {
      SpawnWorker(
          {"tablesync_recorder_main", "recorder", InvalidOid, core::Join(lines, "\n")}, [&] {
            return !TimestampDifferenceExceeds(start, GetCurrentTimestamp(), kPatienceMilliseconds);
          });
      return;
    } catch (const core::Error& error) {
      if (error.sqlstate != core::sqlstate::kConfigurationLimit || tries == kSlotTries) {
        pg::Warn("the failed run could not be added to sync_runs: " + error.message, error.hint);
        return;
      }
    }
    pg::WaitForLatch(kSlotWaitMilliseconds);
  }
}

TerminationWatch::TerminationWatch(const catalog::RunRecords& records) : outer_(watched) {
  static bool is_registered = false;
  if (!std::exchange(is_registered, true)) pg::Call(before_shmem_exit, RecordTermination, 0);
  watched = &records;
}

TerminationWatch::~TerminationWatch() { watched = outer_; }

extern "C" PGDLLEXPORT void tablesync_recorder_main(Datum argument) {
  pg::Entry([&] {
    ReceivedRequest request(argument);
    request.Reply([&] {
      pg::Transaction([&] {
        catalog::RequireCurrent();
        for (const std::string& line : core::Split(request.task(), '\n')) catalog::LogRun(line);
      });
    });
  });
}

}  // namespace tablesync::worker
