#include "worker/recorder.h"

#include "catalog/version.h"
#include "pg/session.h"
#include "worker/spawn.h"

namespace tablesync::worker {
namespace {

constexpr int kPatienceMilliseconds = 5000;
constexpr long kSlotWaitMilliseconds = 100;
constexpr int kSlotTries = 10;

run::Report* watched = nullptr;

void RecordTermination(int /*code*/, Datum /*argument*/) {
  if (watched == nullptr) return;
  pg::Entry([] {
    run::Report& report = *std::exchange(watched, nullptr);
    report.Fail(core::Error(core::sqlstate::kAdminShutdown, "the session ended during the run"),
                "interrupted");
    RecordApart(report.records);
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
      SpawnWorker({.main_function = "tablesync_recorder_main",
                   .name = "recorder",
                   .task = core::Join(lines, "\n")},
                  [&] {
                    return !TimestampDifferenceExceeds(start, GetCurrentTimestamp(),
                                                       kPatienceMilliseconds);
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

TerminationWatch::TerminationWatch(run::Report& report) : outer_(watched) {
  static bool is_registered = false;
  if (!std::exchange(is_registered, true)) pg::Call(before_shmem_exit, RecordTermination, 0);
  watched = &report;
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
