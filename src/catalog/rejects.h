// The rows of sync_rejects. The instance is empty for a job that has none.
#pragma once

#include "core/reject.h"
#include "pg/spi.h"

namespace tablesync::catalog {

// Only what it takes to find them again.
core::Rejects LoadRejects(const std::string& job, const std::string& instance);
// These are now all. A row that was listed before keeps its first_seen.
void SaveRejects(const std::string& job, const std::string& instance, const core::Rejects& rejects,
                 TimestampTz seen_at);
int64 CountRejects(const std::string& job);  // in all of its instances

}  // namespace tablesync::catalog
