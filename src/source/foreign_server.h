// A foreign server, with the current role's login for it.
#pragma once

#include "source/connection.h"

namespace tablesync::source {

inline constexpr const char* kPostgresWrapper = "postgres_fdw";
inline constexpr const char* kMyWrapper = "mysql_fdw";

// What sync_add_source knows about a server and its wrapper has no option for.
struct ServerNotes {
  std::string remote_schema;
  std::string sslmode;
  std::optional<bool> schema_is_given;  // and not taken from the URI
};

struct Server {
  Oid oid;
  std::string name;
  std::optional<core::Dialect> dialect;  // none for a wrapper whose protocol we do not speak
  core::Options options;
};

Server DescribeServer(Oid oid);
Server RequireServer(const std::string& name);
void RequireUsage(const Server& server, const std::string& purpose);

core::Options OptionsOf(List* definitions);

// The server's options together with those of the current role's user mapping.
core::Options LoginOptions(const Server& server);

// How long a login may take, in milliseconds.
long LoginPatience(const core::Options& options);

// Keeps a connection's socket within the server's budget of file descriptors.
class SocketReservation : pg::Pinned {
 public:
  SocketReservation();
  ~SocketReservation() { ReleaseExternalFD(); }
};

}  // namespace tablesync::source
