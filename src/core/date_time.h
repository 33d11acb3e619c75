// Dates and times as MySQL and our SQL Server driver write them.
#pragma once

#include <chrono>
#include <optional>
#include <string_view>

namespace tablesync::core {

// Reads YYYY-MM-DD[ HH:MM:SS[.ffffff]] as UTC. Gives nothing for zero and partial dates, and for
// days that the month lacks.
std::optional<std::chrono::sys_time<std::chrono::microseconds>> ParseDateTime(
    std::string_view text);

}  // namespace tablesync::core
