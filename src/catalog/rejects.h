// The rows of sync_rejects. The instance is empty for a job that has none.
#pragma once

#include "core/reject.h"
#include "pg/spi.h"

namespace tablesync::catalog {

// Fills in only `found_by` and `source_values`, which find the rows again.
core::Rejects LoadRejects(const std::string& job, const std::string& instance);
// Replaces the job's list. A row that was listed before keeps its first_seen.
void SaveRejects(const std::string& job, const std::string& instance, const core::Rejects& rejects,
                 TimestampTz seen_at);
int64 CountRejects(const std::string& job);  // in all of its instances

}  // namespace tablesync::catalog
