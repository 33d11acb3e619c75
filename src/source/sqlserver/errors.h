// What SQL Server's error numbers mean in our terms.
#pragma once

#include <string>
#include <string_view>

namespace tablesync::source {

std::string_view SqlStateOfSqlServer(int error);
std::string HintOfSqlServer(int error);

inline constexpr const char* kVariantHint =
    "Leave the column out with except_columns, or cast it to one type in a query.";

}  // namespace tablesync::source
