// Runs our own fixed statements, on our tables or the server's catalogs. They run with the rights
// of the extension's owner, and on a safe search_path. Callers check the user's rights.
#pragma once

#include "pg/spi.h"

namespace tablesync::catalog {

pg::Result Query(const std::string& sql, const pg::Values& parameters = {});

// Whether a statement of Query is running, as when it fires a trigger.
bool IsInQuery();

bool HasUsage();
void RequireUsage();

// Whether the current role may see, run and change what `owner` owns.
bool ActsForOwner(const std::string& owner);

// Whether it may see how the jobs of `owner` are doing, which members of pg_monitor may too.
bool MayMonitor(const std::string& owner);

std::optional<TimestampTz> ToTime(const pg::Value& text);
pg::Value FromTime(std::optional<TimestampTz> time);

// The zone that a new session in this database has, whatever this client asked for.
std::string ServerTimeZone();

}  // namespace tablesync::catalog
