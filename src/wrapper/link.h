// A connection that the scans of foreign tables share, so that they see one snapshot.
//
// It streams one result at a time. When a second scan wants rows, the first is asked to take the
// rest of its own. A scan that stops early leaves its result to be skipped, or closed with the
// connection.
//
// In a run, the connection is the run's. Otherwise it lasts until the transaction ends, and has a
// new snapshot for each statement unless the transaction keeps its own snapshot too.
#pragma once

#include "source/foreign_server.h"

namespace tablesync::wrapper {

class Link : pg::NonCopyable {
 public:
  // Takes all rows that are left of its stream.
  using MakeWay = std::function<void()>;

  // For the role that reads. Each call must be matched by one of Leave.
  static std::shared_ptr<Link> Join(const source::Server& server, const pg::ForeignRead& read);
  // It neither waits nor fails, since a rollback calls it too.
  void Leave(const MakeWay* reader);

  explicit Link(std::string source) : source_(std::move(source)) {}

  // For a statement other than a stream.
  void Use(const std::function<void(source::RemoteConnection&)>& body);
  void Open(const MakeWay* reader, source::Fetch fetch);
  // For the reader that opened the stream. Null after the last row.
  const pg::Row* Next();
  void Close(const MakeWay* reader);

 private:
  template <typename Body>
  auto BreakingOnError(Body body);
  static void ForgetAll(XactEvent event, void* unused);

  std::string source_;
  std::unique_ptr<source::RemoteConnection> own_;
  source::RemoteConnection* connection_ = nullptr;  // null once it is of no more use
  std::optional<pg::Arena> memory_;
  pg::Stream stream_;
  const MakeWay* reader_ = nullptr;
  int scans_ = 0;
  bool has_unread_rows_ = false;
};

}  // namespace tablesync::wrapper
