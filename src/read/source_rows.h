// The source's rows on their way into the target's layout: checked, one per key, transformed and
// converted.
#pragma once

#include "pg/expression.h"
#include "read/size_watch.h"
#include "read/watermark.h"
#include "target/conversion.h"

namespace tablesync::read {

struct RowRequest {
  std::string condition;
  std::optional<Positions> only;   // layout columns wanted besides the key; the others are NULL
  Watermark* watermark = nullptr;  // is shown the cursor of each row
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
  void Convert(const pg::Row& read);

  pg::Arena memory_;
  Context context_;
  source::Columns columns_;  // as they are fetched
  std::size_t key_width_;
  std::vector<Mapping> mappings_;  // for the first of those
  bool converts_ = false;
  pg::Stream rows_;
  pg::RowBuffer row_;
  pg::Arena row_memory_;
  SizeWatch sizes_;
};

// Reads a stream in the target's layout to its end.
Rows Stage(const Target& target, pg::RowStream& rows);

}  // namespace tablesync::read
