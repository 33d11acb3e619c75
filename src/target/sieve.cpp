#include "target/sieve.h"

#include "catalog/access.h"
#include "core/reject.h"
#include "pg/session.h"
#include "target/change_set.h"
#include "target/foreign_keys.h"

namespace tablesync::target {
namespace {

using core::Error;
namespace sqlstate = core::sqlstate;

// A part of this size hides the cost of a statement, and a bad row in it wastes little.
constexpr int64 kPartRows = 4096;
constexpr int64 kPartsOfFailure = 8;

// Another row may yet free the value, or be the parent.
bool DependsOnOthers(const Error& error) {
  return error.sqlstate == sqlstate::kUniqueViolation ||
         error.sqlstate == sqlstate::kForeignKeyViolation ||
         error.sqlstate == sqlstate::kExclusionViolation;
}

// Empty unless the constraint or index has just one column, constants aside.
std::string ColumnOfConstraint(const Target& target, const std::string& name) {
  core::Names columns = catalog::Query(R"(
      SELECT DISTINCT attname FROM pg_attribute, (
        SELECT conrelid, conkey FROM pg_constraint WHERE conname = $2::name
        UNION ALL
        SELECT indrelid, indkey::int2[] FROM pg_index JOIN pg_class c ON c.oid = indexrelid WHERE relname = $2::name
      ) found (id, numbers)
      WHERE attrelid = id AND attnum = ANY (numbers) AND $1::oid IN (id, pg_partition_root(id)))",
                                       {std::to_string(target.table.oid), name})
                            .Column();
  for (const std::string& constant : target.ConstantNames()) std::erase(columns, constant);
  return columns.size() == 1 ? columns[0] : "";
}

class Sifting {
 public:
  Sifting(const Target& target, const Sieve& sieve, const WriteRows& write, bool scans_target)
      : target_(target),
        sieve_(sieve),
        write_(write),
        scans_target_(scans_target),
        deferred_(DeferredConstraints::OwnedBy(target.table.oid, sieve.unwritten)) {
    // What is pending from earlier statements of the run must not be blamed on these rows.
    checks_deferred_ = !Fails([this] { deferred_.CheckNow(); });
  }

  Written Run(const pg::RowStore& rows, bool tries_all_at_once) {
    // The rows that are bad in themselves go first, so that the others can be tried together.
    Rows left = Pass([&] { tries_all_at_once ? Try(rows) : TryInParts(rows, kPartRows); });
    splits_doubts_ = true;
    do {
      left = Pass([&] {
        if (left->size() > 0) Try(*left);
      });
    } while (has_written_ && left->size() > 0);

    const std::optional<std::size_t> culprit = SoleCulprit(*left);
    const pg::Stream scan = left->Scan();
    for (std::size_t i = 0; i < doubts_.size(); ++i) {
      const pg::Row& row = *scan->Next();
      if (culprit.value_or(i) == i) Refuse(row, doubts_[i]);
    }
    return written_;
  }

 private:
  static std::optional<Error> Fails(const std::function<void()>& body) {
    return pg::TrySubtransaction(body, RefusesRow);
  }

  // Returns the rows that are left in doubt.
  Rows Pass(const std::function<void()>& tries) {
    doubtful_ = std::make_unique<pg::RowStore>(target_.Types());
    doubts_.clear();
    has_written_ = false;
    tries();
    return std::move(doubtful_);
  }

  // Rows that swap values, or refer to each other in a circle, fail one by one. If all but one of a
  // few can be written together, this does so and returns that one.
  std::optional<std::size_t> SoleCulprit(const pg::RowStore& rows) {
    constexpr int64 kMostSuspects = 30;
    const auto count =
        static_cast<std::size_t>(rows.size() > 2 && rows.size() <= kMostSuspects ? rows.size() : 0);
    for (std::size_t suspect = 0; suspect < count; ++suspect) {
      pg::RowStore others(rows.types());
      const pg::Stream scan = rows.Scan();
      for (std::size_t i = 0; i < count; ++i) {
        const pg::Row& row = *scan->Next();
        if (i != suspect) others.Add(row);
      }
      if (!Write(others)) return suspect;
    }
    return std::nullopt;
  }

  std::optional<Error> Write(const pg::RowStore& rows) {
    return Fails([&] {
      const Written part = write_(rows);
      if (checks_deferred_) deferred_.CheckNow();
      written_ += part;
    });
  }

  void Try(const pg::RowStore& rows) {  // NOLINT(misc-no-recursion): parts get smaller
    const std::optional<Error> error = Write(rows);
    has_written_ |= !error;
    if (!error) return;
    if (error->sqlstate == sqlstate::kUniqueViolation && !sieve_.takes_unique_violations)
      throw Error(*error);
    if (DependsOnOthers(*error) && !splits_doubts_) {
      doubtful_->AddAll(*rows.Scan());
    } else if (rows.size() > 1) {
      const int64 part = (rows.size() + kPartsOfFailure - 1) / kPartsOfFailure;
      TryInParts(rows, scans_target_ ? (rows.size() + 1) / 2 : std::min(part, kPartRows));
    } else if (DependsOnOthers(*error)) {
      doubtful_->AddAll(*rows.Scan());
      doubts_.push_back(*error);
      core::LimitRejects(doubts_.size(), error->message);
    } else {
      Refuse(*rows.Scan()->Next(), *error);
    }
  }

  void TryInParts(const pg::RowStore& rows, int64 size) {  // NOLINT(misc-no-recursion)
    const pg::Stream scan = rows.Scan();
    for (int64 left = rows.size(); left > 0; left -= size) {
      pg::RowStore part(rows.types());
      while (part.size() < std::min(size, left)) part.Add(*scan->Next());
      Try(part);
    }
  }

  void Refuse(const pg::Row& row, Error error) {
    if (error.column.empty() && !error.constraint.empty()) {
      if (!columns_.contains(error.constraint))
        columns_[error.constraint] = ColumnOfConstraint(target_, error.constraint);
      error.column = columns_[error.constraint];
    }
    sieve_.set_aside(row, error);
  }

  const Target& target_;
  const Sieve& sieve_;
  const WriteRows& write_;
  bool scans_target_;  // each statement scans it, so there should be few statements
  DeferredConstraints deferred_;
  bool checks_deferred_ = false;
  bool splits_doubts_ = false;  // parts that fail because of other rows are split too
  Written written_;
  bool has_written_ = false;  // in this pass
  Rows doubtful_;             // rows that have failed, and may pass once others are written
  std::vector<Error> doubts_;
  core::Options columns_;  // by constraint
};

}  // namespace

bool RefusesRow(const Error& error) {
  return error.sqlstate.starts_with("22") || error.sqlstate.starts_with("23") ||
         error.sqlstate == sqlstate::kLimitExceeded;
}

Written WriteGoodRows(const Target& target, const pg::RowStore& rows, bool are_independent,
                      const Sieve& sieve, const WriteRows& write) {
  return Sifting(target, sieve, write,
                 !are_independent && target.match_width > 0 && !target.enforces_key)
      .Run(rows, !are_independent);
}

}  // namespace tablesync::target
