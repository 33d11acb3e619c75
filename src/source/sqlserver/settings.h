// How a login's options become FreeTDS's settings.
#pragma once

#include "core/options.h"
#include "source/remote.h"

namespace tablesync::source {

// The host, without a named instance. The section of the settings must have this name too: the
// library sends it with the login, and Azure's gateway finds the server by it.
std::string HostOf(const core::Options& options);

// The text of a freetds.conf. `options` have libpq's names.
std::string SqlServerSettings(const std::string& source, const core::Options& options, TlsMode tls);

}  // namespace tablesync::source
