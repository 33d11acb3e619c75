// How a login's options become FreeTDS's settings, and SQL Server's errors become ours.
#pragma once

#include "core/options.h"
#include "source/remote.h"

namespace tablesync::source {

// It names the section of the settings too, since the library sends that name with the login, and
// Azure's gateway finds the server by it.
std::string HostOf(const core::Options& options);

// The text of a freetds.conf. `options` have libpq's names.
std::string SqlServerSettings(const std::string& source, const core::Options& options, TlsMode tls);

std::string_view SqlStateOfSqlServer(int error);
std::string HintOfSqlServer(int error);

inline constexpr const char* kVariantHint =
    "Leave the column out with except_columns, or cast it to one type in a query.";

}  // namespace tablesync::source
