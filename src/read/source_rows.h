// The source's rows on their way into the target's layout: checked, one per key, transformed and
// converted. Bad rows fail the read, or are set aside as read/rejects.h describes.
#pragma once

#include "pg/expression.h"
#include "pg/row_batch.h"
#include "read/rejects.h"
#include "read/size_watch.h"
#include "read/watermark.h"
#include "target/conversion.h"

namespace tablesync::read {

struct RowRequest {
  std::string condition;
  std::optional<Positions> only;   // layout columns wanted besides the key; the others are NULL
  Watermark* watermark = nullptr;  // is shown the cursor of each row
  int64* table_rows = nullptr;     // see source::Request
  Retry retry;
  // In place of the condition: gives one for each request, each a list of keys, and then nothing.
  std::function<pg::Value()> next_list;
  std::function<void()> meanwhile;  // called while the source works on each of those
  bool may_repeat = false;          // two of those may find the same row
};

class SourceRows : public pg::RowStream {
 public:
  // Sends the query, so that the source gets going before the first row is asked for.
  SourceRows(const Context& context, const RowRequest& request);

  const pg::Row* Next() override;

 private:
  class Checked;
  struct Mapping {
    std::size_t position;  // in the layout
    target::Conversion conversion;
    std::unique_ptr<pg::Expression> transform;
    Positions inputs;  // of the transform, among the fetched columns
  };

  void FillConstants();
  // Returns the source's columns that must be fetched, those of the mappings first.
  Positions MapColumns(const RowRequest& request);
  pg::Stream Open(const RowRequest& request);
  const pg::Row* Map(const pg::Row& read);
  void Convert(const pg::Row& read);
  void ConvertBatch();
  void SetAside(const source::BadRow& bad) const;

  pg::Arena memory_;
  Context context_;
  Positions fetched_;
  source::Columns columns_;  // as they are fetched
  std::size_t key_width_;
  std::vector<Mapping> mappings_;  // for the first of those
  bool converts_ = false;
  pg::Stream rows_;
  pg::RowBuffer row_;
  pg::Arena row_memory_;
  SizeWatch sizes_;
  // Where a conversion may find bad rows to set aside.
  std::optional<pg::RowBatch> unconverted_, converted_;
  bool has_more_ = true;
  bool is_amid_batch_ = false;
};

// Offers the rows to Context::take_early once they are enough. If it takes them, they are replaced
// by an empty store, and the result is true.
bool OfferEarly(const Context& context, Rows& staged);

// The source's columns that the job reads, with their types.
std::string ReadColumns(const Context& context);

// Reads a stream in the target's layout to its end.
Rows Stage(const Target& target, pg::RowStream& rows);

}  // namespace tablesync::read
