// One scan of a foreign table. Its values are fetched, decoded and converted by the code that does
// so for a job.
#pragma once

#include "target/conversion.h"
#include "wrapper/conditions.h"
#include "wrapper/link.h"

namespace tablesync::wrapper {

struct ScanPlan {
  std::set<AttrNumber> columns;  // that the query needs
  std::vector<Comparison> comparisons;
  List* values;  // an ExprState for each of those
};

// A rollback destroys it while it frees the query's memory, so it holds nothing that must be
// given back to the server.
class Scan : pg::NonCopyable {
 public:
  // Connects and locks, so that all of a statement's tables are locked before its snapshot.
  Scan(ForeignScanState* node, Oid role, ScanPlan plan);
  ~Scan();

  // Fills the node's slot, which stays empty after the last row.
  void Next();
  void Restart();
  void End();

  // Empty until the scan has started.
  [[nodiscard]] const std::string& sql() const { return sql_; }

 private:
  struct Output {
    int place;  // in the slot
    int16 length;
    bool by_value;
    target::Conversion conversion;
  };

  void Describe(source::RemoteConnection& connection);
  std::string Condition(const source::RemoteConnection& connection);
  void Start();
  void KeepRest();
  const pg::Row* NextOfSource();
  void Store(const pg::Row& row);
  void Explain(core::Error& error) const;

  ForeignScanState* node_;
  ScanPlan plan_;
  pg::Table table_;
  core::QualifiedName remote_name_;
  std::string source_;
  std::optional<std::string> invalid_char_;
  std::shared_ptr<Link> link_;
  Link::MakeWay make_way_ = [this] { KeepRest(); };

  std::optional<source::Shape> remote_;
  std::map<AttrNumber, source::Column> declared_;
  source::Columns fetched_;
  std::vector<Output> outputs_;  // for each of those
  // The type and the value that each comparison has in this scan.
  std::vector<std::pair<Oid, std::optional<Datum>>> values_;
  std::string sql_;
  bool is_by_key_ = false;  // the conditions fix a key, so there are few rows
  source::ReadStats stats_;

  enum class State { kUnstarted, kStreaming, kKept, kEnded } state_ = State::kUnstarted;
  Tuplestorestate* kept_;  // the rest of the rows, once another scan has needed the connection
  TupleTableSlot* kept_slot_ = nullptr;
  pg::Row kept_row_{};
};

}  // namespace tablesync::wrapper
