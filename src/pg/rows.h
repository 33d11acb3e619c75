// Rows in motion, and rows at rest.
#pragma once

#include "pg/memory.h"
#include "pg/type.h"

namespace tablesync::pg {

struct Row {
  Datum* values;
  bool* nulls;
};

// The arrays behind a Row.
class RowBuffer : NonCopyable {
 public:
  explicit RowBuffer(std::size_t width)
      : values_(width + 1),
        nulls_(std::make_unique<bool[]>(width + 1)),  // NOLINT(modernize-avoid-c-arrays)
        row_{values_.data(), nulls_.get()} {}

  Row* get() { return &row_; }
  Row* operator->() { return &row_; }

 private:
  std::vector<Datum> values_;
  std::unique_ptr<bool[]> nulls_;  // NOLINT(modernize-avoid-c-arrays): vector<bool> has no data()
  Row row_;
};

class RowStream : NonCopyable {
 public:
  virtual ~RowStream() = default;

  // Null at the end, which is reported only if all rows came. A row lasts until the next call.
  virtual const Row* Next() = 0;
};

using Stream = std::unique_ptr<RowStream>;

// The column names of a RowStore: c0, c1 and so on.
std::string StoreColumn(std::size_t position);
TupleDesc DescribeRows(const Types& types);

// Rows that spill to disk, and that SQL can read as a table. Unlike a temporary table, this
// leaves no trace in the catalog and works in a restricted operation.
class RowStore : NonCopyable {
 public:
  explicit RowStore(const Types& types, int memory_kb = work_mem);
  ~RowStore();

  void Add(const Row& row);
  void AddAll(RowStream& rows);
  [[nodiscard]] Stream Scan() const;

  [[nodiscard]] int64 size() const { return tuplestore_tuple_count(store_); }
  [[nodiscard]] const Types& types() const { return types_; }
  [[nodiscard]] TupleDesc description() const { return description_; }
  [[nodiscard]] Tuplestorestate* store() const { return store_; }

 private:
  Types types_;
  Arena memory_;
  TupleDesc description_;
  Tuplestorestate* store_;
};

// Tells whether two values are the same byte for byte, for types that have no equality too.
class Images {
 public:
  explicit Images(const Types& types);

  [[nodiscard]] bool Same(const Row& left, const Row& right, std::size_t column) const;

  // These columns' values in a form that no other values share. It lasts until the next call, and
  // may detoast into the current memory context.
  std::string_view Of(const Row& row, const std::vector<std::size_t>& columns);

 private:
  struct Layout {
    int16 length;
    bool by_value;
  };
  std::vector<Layout> layouts_;
  std::string image_;  // it only grows
};

// "(a, b)=(1, x)" for the leading columns, as the server's own messages have it.
std::string DescribeKey(const core::Names& names, const Types& types, const Row& row);

}  // namespace tablesync::pg
