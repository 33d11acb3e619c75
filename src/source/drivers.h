// The kinds of database that we read over a connection of our own.
//
// A new kind needs a folder with a RemoteConnection, a function that returns its Driver, and a line
// in drivers.cpp. A run asks a Reader what its source can do, and not of what kind it is.
#pragma once

#include "source/connection.h"

namespace tablesync::source {

class ChangeLog;
struct Server;

// What sync_add_source knows about a server and its wrapper has no option for.
struct ServerNotes {
  std::string remote_schema;
  std::string sslmode;                  // of a mysql_fdw server
  std::optional<bool> schema_is_given;  // and not taken from the URI
  bool captures = false;                // its log is read
  std::string publication, slot;        // PostgreSQL

  bool operator==(const ServerNotes&) const = default;
};

// A URI, as the options of a foreign server and a user mapping.
struct Address {
  core::Options server_options;
  core::Options mapping_options;
  ServerNotes notes;
};

// Our own wrapper. A server of it names its driver by one of the schemes.
inline constexpr const char* kOwnWrapper = "tablesync_fdw";

struct Driver {
  std::string product;
  core::Names schemes;

  std::string wrapper = kOwnWrapper;  // the one that sync_add_source makes foreign tables with
  std::string other_wrapper;          // whose servers are read directly too
  core::Options login_aliases;        // its names for the options of a login, and libpq's
  std::string schema_option;          // the option for a foreign table's remote schema
  bool uri_names_schema = false;      // the URI's database is that schema, unless another is given

  // The table that a foreign table with these options stands for. Nothing if only its wrapper
  // can read it.
  std::optional<core::QualifiedName> (*find_table)(const core::QualifiedName& local_name,
                                                   const core::Options& options,
                                                   const Server& server);

  // `parts` are those of the URI, under libpq's names for them.
  Address (*make_address)(const core::Options& parts);
  std::unique_ptr<RemoteConnection> (*connect)(const Server& server, const ServerNotes& notes);
  // It connects only when it is used. Null for a kind of database whose log we cannot read.
  std::unique_ptr<ChangeLog> (*open_log)(const Server& server, const ServerNotes& notes,
                                         bool is_kept) = nullptr;

  // Whether RemoteConnection::WatchWrapper works for the current role's login. Null for never.
  bool (*can_watch_wrapper)(const Server& server) = nullptr;
  // Does for the wrapper's own session what Connection::CheckSnapshot does for ours. `table` is any
  // foreign table that it has read for the current role. Null where that cannot be done.
  void (*check_wrapper_snapshot)(const Server& server, Oid table) = nullptr;
  // Likewise for RemoteConnection::LimitLockWaits, until the end of our transaction.
  void (*limit_wrapper_waits)(Oid table, int milliseconds) = nullptr;
};

const std::vector<const Driver*>& Drivers();

// Both give null if there is none. `server_options` may name it.
const Driver* DriverOfScheme(const std::string& scheme);
const Driver* DriverOfWrapper(const std::string& wrapper, const core::Options& server_options);

}  // namespace tablesync::source
