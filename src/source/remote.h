// What the sessions on all kinds of remote server have in common. It needs no server header.
#pragma once

#include "core/error.h"
#include "core/text.h"

namespace tablesync::source {

// Systems wait two hours by default, for which a run would hold its target after a source vanished.
inline constexpr int kKeepaliveSeconds = 30;

enum class TlsMode { kPrefer, kDisable, kAllow, kRequire, kVerifyCa, kVerifyFull };

// An empty text is the default.
inline TlsMode ParseTlsMode(const std::string& sslmode) {
  if (sslmode.empty()) return TlsMode::kPrefer;
  return static_cast<TlsMode>(core::ParseKeyword(
      sslmode, {"prefer", "disable", "allow", "require", "verify-ca", "verify-full"}, "sslmode"));
}

inline constexpr const char* kPasswordHint =
    "Check the user and password. For an existing source, sync_add_source with replace => true "
    "changes them.";

// The next step after a source's error that has no hint of its own.
inline const char* HintFor(std::string_view state) {
  if (state == core::sqlstate::kConnectionFailure) {
    return "Run the job again when the source is reachable.";
  }
  if (state == core::sqlstate::kLimitExceeded) {
    return "A row can have 1 GB. Leave larger ones out with filter or except_columns.";
  }
  return "";
}

}  // namespace tablesync::source
