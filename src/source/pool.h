// Connections to sources. Atomic runs that follow each other, such as those of many instances, pass
// them on and begin a new snapshot each. A continuous worker keeps the streams of its logs too.
#pragma once

#include "source/change_log.h"

namespace tablesync::source {

// What two sources must agree in to share a connection: the kind of database, the current role, and
// the options of its login.
using Login = std::tuple<std::string, Oid, core::Options>;
Login LoginOf(const Server& server, const ServerNotes& notes);

class Pool : pg::NonCopyable {
 public:
  explicit Pool(bool is_kept) : is_kept_(is_kept) {}

  // One for each address and login, and so one snapshot of each. See
  // RemoteConnection::LimitLockWaits for `lock_patience_ms`.
  RemoteConnection& InSnapshot(const Server& server, const ServerNotes& notes,
                               std::optional<int> lock_patience_ms);
  // One for each source.
  ChangeLog& Log(const Server& server, const ServerNotes& notes);
  void CheckSnapshots();

  // Lets go of the sources' tables, after an attempt that went well.
  void EndSnapshots();
  // After an attempt that failed, since a connection may then be amid a result.
  void Close();
  // For a pool that is kept. See ChangeLog::AwaitChange. It needs no transaction.
  bool AwaitChange(long milliseconds);

 private:
  struct Remote {
    std::unique_ptr<RemoteConnection> connection;
    bool is_in_snapshot = true;
    bool limits_lock_waits = false;
  };

  struct OpenLog {
    Login login;
    ServerNotes notes;
    std::unique_ptr<ChangeLog> log;
  };

  bool is_kept_;
  std::map<Login, Remote> remote_;
  std::map<Oid, OpenLog> logs_;  // by server
};

}  // namespace tablesync::source
