// One job's part in a unit of work, phase by phase.
#pragma once

#include "pg/session.h"
#include "sync/progress.h"
#include "sync/shortcut.h"
#include "sync/target_schema.h"
#include "sync/timing.h"
#include "sync/window.h"
#include "sync/writer.h"

namespace tablesync::sync {

struct RunOptions {
  bool if_due = false;
  bool recheck = false;
  bool allow_deletes = false;
  TimestampTz started_at = GetCurrentTimestamp();  // of the whole run, for a group's timeout
  std::string sync_mode = "force";
  bool in_chunks = false;  // stop after a chunk if possible, so that the caller can commit
  bool resumes = false;    // after such a commit
};

// What the unit has decided for the job's share of the target.
struct Directions {
  TimestampTz stamp = 0;
  bool was_found_empty = false;  // before any clearing
  bool is_cleared = false;       // by delete mode `all`
  bool clears_on_write = false;  // the old rows are still there, and go as the new ones come
  bool finds_absent = false;     // the job alone decides which rows are absent
  bool removes_absent = false;
  bool is_alone = true;
  bool refers_to_itself = false;
};

class JobRun : pg::NonCopyable {
 public:
  JobRun(const Job& job, catalog::RunRecord& record, const RunOptions& options);

  // Runs `body` under the job's settings and timeout, and names the job in any error.
  void Phase(const char* name, const std::function<void()>& body);

  // The phases, in their order. Each is called within Phase.
  void Connect(source::Sources& sources, const pg::Value& instance);
  void Describe();
  void Prepare();
  void Read(const Directions& directions);
  void Write();
  void Index() const { FinishTarget(*plan_, change_); }
  void Verify();
  void Finish();

  // The target's rows that the source lacks: those that Read found, or else by a look at its keys.
  Absent TakeAbsent();
  void Remove(const pg::RowStore& absent, TimestampTz stamp);
  [[nodiscard]] bool MayHaveAbsent() const { return !found_.absent || found_.absent->size() > 0; }

  // For the other jobs of the scope, whose rows are gone.
  void StartOthersOver(const std::set<std::string>& except) const;

  [[nodiscard]] const Job& job() const { return job_; }
  [[nodiscard]] const Plan& plan() const { return *plan_; }
  [[nodiscard]] const RunOptions& options() const { return options_; }
  [[nodiscard]] source::Sources& sources() const { return *sources_; }
  [[nodiscard]] const catalog::Position& position() const { return position_; }
  [[nodiscard]] catalog::RunRecord& record() { return record_; }
  [[nodiscard]] bool has_more() const { return has_more_; }
  const Target& target();

 private:
  void ChooseWindow();
  [[nodiscard]] std::optional<int64> ChunkLimit() const;
  [[nodiscard]] Intake MakeIntake(const std::string& condition);
  void Load();
  void Stage(pg::RowStream& rows);
  void StageWindow();
  bool StageNewTransactions();
  bool CheckCounts();
  void CompareAll();
  void StageByCursor();
  void Compare(const std::string& in_source = {}, const std::string& in_target = {});
  void FillNewColumns();
  void Track(const pg::RowStore& keys, const std::function<void()>& write);
  [[nodiscard]] Written WriteStaged() const;
  [[nodiscard]] int64 CountSource() const;

  const Job& job_;
  catalog::RunRecord& record_;
  RunOptions options_;
  Progress* progress_ = nullptr;
  source::Sources* sources_ = nullptr;

  pg::Value instance_;
  std::optional<source::Reader> reader_;
  std::optional<Plan> plan_;
  SchemaChange change_;
  std::optional<Target> target_;
  Directions directions_;
  catalog::Position position_;
  std::optional<Window> window_;
  std::optional<Shortcut> shortcut_;
  bool was_empty_ = false;
  bool has_more_ = false;
  bool is_last_chunk_ = false;
  int64 count_before_ = 0;
  source::ReadStats stats_;
  Differences found_;
};

}  // namespace tablesync::sync
