// The kinds of database that we read over a connection of our own.
//
// A new kind needs a folder with a RemoteConnection, a function that returns its Driver, and a line
// in drivers.cpp. A run asks a Reader what its source can do, and not of what kind it is.
#pragma once

#include "source/connection.h"

namespace tablesync::source {

struct Server;

// What sync_add_source knows about a server and its wrapper has no option for.
struct ServerNotes {
  std::string remote_schema;
  std::string sslmode;
  std::optional<bool> schema_is_given;  // and not taken from the URI
};

// A URI, as the options of a foreign server and a user mapping.
struct Address {
  core::Options server_options;
  core::Options mapping_options;
  ServerNotes notes;
};

struct Driver {
  std::string product;
  core::Names schemes;

  std::string wrapper;            // the extension that sync_add_source makes foreign tables with
  std::string install_hint;       // for a server that lacks it
  std::string schema_option;      // its option for a foreign table's remote schema
  bool uri_names_schema = false;  // the URI's database is that schema, unless another is given
  bool renames_columns = false;   // the wrapper has the option column_name

  // `parts` are those of the URI, under libpq's names for them.
  Address (*make_address)(const core::Options& parts);
  std::unique_ptr<RemoteConnection> (*connect)(const Server& server, const ServerNotes& notes);
  // Whether RemoteConnection::WatchWrapper works for the current role's login. Null for never.
  bool (*can_watch_wrapper)(const Server& server) = nullptr;
  // Does for the wrapper's own session what Connection::CheckSnapshot does for ours. `table` is any
  // foreign table that it has read for the current role. Null where that cannot be done.
  void (*check_wrapper_snapshot)(const Server& server, Oid table) = nullptr;
};

const std::vector<const Driver*>& Drivers();

// Null for a server of any other wrapper.
const Driver* DriverOfServer(Oid server);

}  // namespace tablesync::source
