// What the running jobs are doing. It backs sync_progress, and is in shared memory because other
// sessions cannot see the rows that a running transaction writes.
#pragma once

#include "catalog/run_log.h"
#include "pg/session.h"

namespace tablesync::catalog {

inline constexpr std::size_t kLongestJobName = 2 * NAMEDATALEN - 1;  // group.table

struct Activity {
  int pid;  // zero for a free slot
  Oid database;
  Oid owner;
  Oid started_by;
  int waiting_for;  // the process whose lock it needs, or zero
  int64 run_id;
  TimestampTz started_at;
  int64 rows_read;
  int64 rows_expected;  // negative if unknown
  std::array<char, kLongestJobName + 1> job;
  std::array<char, NAMEDATALEN> instance;
  std::array<char, 16> phase;

  [[nodiscard]] std::optional<double> Percent() const;
};

std::size_t ProgressMemorySize();
void AllocateProgressMemory();

// Those of this database.
std::vector<Activity> Activities();

// Shows a job while the object lives. A run goes unlisted rather than wait for a free slot.
class Progress : pg::NonCopyable {
 public:
  Progress(const RunRecord& record, TimestampTz started_at, int64 rows_read);
  ~Progress();

  void SetPhase(const char* phase);
  void Expect(int64 rows) { shown_.rows_expected = rows; }

  // These two, and each wait for a source, also give a client a NOTICE every ten seconds.
  void WaitFor(int pid) {
    shown_.waiting_for = pid;
    Publish();
  }
  void CountRow() {
    constexpr int64 kOften = 64;
    if (++shown_.rows_read < kOften * kOften || shown_.rows_read % kOften == 0) Publish();
  }

 private:
  void Publish();

  Activity shown_{};
  int slot_ = -1;
  pg::WaitObserver waits_{[this] { Publish(); }};
};

}  // namespace tablesync::catalog
