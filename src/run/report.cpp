#include "run/report.h"

#include "pg/type.h"

namespace tablesync::run {
namespace {

void AddEffort(catalog::RunRecord& record, const JobResult& result) {
  record.rows_read += result.read.rows_read;
  record.microseconds += result.microseconds;
  if (!result.strategy.empty()) record.strategy = result.strategy;
}

void AddResult(catalog::RunRecord& record, const JobResult& result) {
  constexpr std::array kStatusNames{"running", "succeeded", "skipped"};
  AddEffort(record, result);
  record.status = kStatusNames.at(static_cast<std::size_t>(result.status));
  record.was_fresh = result.was_fresh;
  record.rows_inserted += result.written.inserted;
  record.rows_updated += result.written.updated;
  record.rows_deleted += result.written.deleted;
  record.values_changed += result.read.values_changed;
  record.bytes_read += result.read.bytes_read;
  record.rows_rejected = result.rejected;  // each chunk tries them all again
  record.watermark = result.watermark;
}

std::string ErrorText(const core::Error& error) {
  constexpr std::size_t kLongestContext = 2000;
  const auto line = [](const std::string& label, const std::string& text) {
    return text.empty() ? "" : "\n" + label + ": " + text;
  };
  return error.message + line("DETAIL", error.detail) + line("HINT", error.hint) +
         line("CONTEXT", pg::Abridge(error.context, kLongestContext));
}

}  // namespace

Report::Report(const job::Jobs& jobs, const pg::Value& instance, std::optional<int64> run_id,
               const std::string& started_by)
    : results(jobs.size()) {
  const TimestampTz now = GetCurrentTimestamp();
  for (const job::Job& job : jobs) {
    records.push_back({.run_id = run_id,
                       .job = job.name(),
                       .instance = instance.value_or(""),
                       .owner = job.definition.owner,
                       .started_by = started_by,
                       .status = "running",
                       .started_at = now});
  }
}

catalog::RunRecords Report::WithResults() const {
  catalog::RunRecords totals = records;
  for (std::size_t i = 0; i < totals.size(); ++i) AddResult(totals[i], results[i]);
  return totals;
}

void Report::Commit() {
  records = WithResults();
  std::fill(results.begin(), results.end(), JobResult());
}

void Report::Retry() {
  for (std::size_t i = 0; i < records.size(); ++i)
    records[i].microseconds += std::exchange(results[i], {}).microseconds;
}

void Report::Fail(const core::Error& error, const char* status) {
  for (std::size_t i = 0; i < records.size(); ++i) {
    catalog::RunRecord& record = records[i];
    if (results[i].status == Status::kSkipped) {
      AddResult(record, results[i]);
      continue;
    }
    AddEffort(record, results[i]);
    record.status = status;
    record.sqlstate = error.sqlstate;
    record.error = ErrorText(error);
  }
}

void Log(const catalog::RunRecords& records) {
  for (const catalog::RunRecord& record : records) catalog::LogRun(record.Json());
}

}  // namespace tablesync::run
