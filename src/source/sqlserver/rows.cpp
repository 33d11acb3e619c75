#include "source/sqlserver/rows.h"

#include <iconv.h>

#include "core/date_time.h"
#include "core/dialect.h"

namespace tablesync::source {
namespace {

using core::SqlServerKind;

class SqlServerStream : public DecodingStream {
 public:
  SqlServerStream(SqlServerSession& session, Fetch request)
      : DecodingStream(std::move(request)),
        session_(session),
        converter_(iconv_open("UTF-8", "UTF-16LE")),
        texts_(fetch().columns.size()) {
    if (reinterpret_cast<intptr_t>(converter_) == -1) throw std::bad_alloc();
  }
  ~SqlServerStream() override { iconv_close(converter_); }

 private:
  bool Receive(std::vector<Field>& fields) override {
    if (!InLocalEncoding([&] { return session_.Next(fields); })) return false;
    if (fields.size() != texts_.size())
      throw core::Error(core::sqlstate::kProtocolViolation,
                        "the source sent other columns than were asked for");
    for (std::size_t i = 0; i < fields.size(); ++i) {
      fetch().stats->bytes_read += 1 + static_cast<int64>(fields[i] ? fields[i]->size() : 0);
      if (!fields[i] || !session_.IsBinary(i)) continue;
      const Column& column = fetch().columns[i];
      if (column.sqlserver_type.kind == SqlServerKind::kText) {
        fields[i] = ToUnicode(*fields[i], texts_[i]);
      } else if (column.type.oid != BYTEAOID) {
        fields[i] = texts_[i] = "\\x" + core::Hex(*fields[i]);
      }
    }
    return true;
  }

  std::string_view ToUnicode(std::string_view bytes, std::string& text) const {
    text.resize(bytes.size() * 3 / 2 + 1);
    auto* from = const_cast<char*>(bytes.data());
    char* to = text.data();
    std::size_t room = text.size();
    for (std::size_t left = bytes.size(); left > 0;) {
      if (iconv(converter_, &from, &left, &to, &room) != static_cast<std::size_t>(-1)) break;
      const std::size_t skipped = std::min<std::size_t>(left, 2);
      from += skipped;
      left -= skipped;
      *to++ = kNoCharacter;
      --room;
    }
    return {text.data(), to};
  }

  bool Decode(std::size_t column, std::string_view field, Datum& value) override {
    const Column& described = fetch().columns[column];
    switch (described.sqlserver_type.kind) {
      case SqlServerKind::kTime:
      case SqlServerKind::kDateTime:
      case SqlServerKind::kDateTime2:
      case SqlServerKind::kDateTimeOffset:
        value = DecodeTime(column, field);
        return true;
      default:
        value = described.type.oid == BYTEAOID ? Varlena(field) : FromText(column, field);
        return true;
    }
  }

  // The server would round a seventh digit, perhaps into the next day.
  Datum DecodeTime(std::size_t column, std::string_view field) {
    const Column& described = fetch().columns[column];
    const Oid type = described.type.oid;
    constexpr std::size_t kWithSevenDigits = 8;
    if (field.size() > kWithSevenDigits && field[field.size() - kWithSevenDigits] == '.' &&
        type != TEXTOID && type != VARCHAROID) {
      if (field.back() != '0') {
        ++fetch().stats->values_changed;
        ++fetch().stats->cut_times;
      }
      field.remove_suffix(1);
    }
    const bool is_instant = described.sqlserver_type.kind == SqlServerKind::kDateTimeOffset;
    if (const auto time = core::ParseDateTime(field);
        time && type == (is_instant ? TIMESTAMPTZOID : TIMESTAMPOID))
      return TimestampGetDatum(time->time_since_epoch().count() - pg::kUnixToServerEpoch);
    return FromText(column, scratch_.assign(field).append(is_instant ? "+00" : ""));
  }

  SqlServerSession& session_;
  iconv_t converter_;
  std::vector<std::string> texts_;
  std::string scratch_;
};

}  // namespace

std::vector<pg::Values> QuerySqlServer(SqlServerSession& session, const std::string& sql) {
  std::vector<pg::Values> rows;
  SqlServerSession::Fields fields;
  const std::string utf8 = ToUtf8(sql);
  InLocalEncoding([&] {
    for (session.Start(utf8); session.Next(fields);) {
      pg::Values& row = rows.emplace_back();
      for (const auto& field : fields) {
        row.push_back(!field                         ? pg::Value()
                      : session.IsBinary(row.size()) ? core::Hex(*field)
                                                     : FromUtf8(*field));
      }
    }
  });
  return rows;
}

pg::Stream StreamSqlServerRows(SqlServerSession& session, Fetch fetch) {
  const std::string sql = ToUtf8(fetch.sql);
  InLocalEncoding([&] { session.Start(sql); });
  return std::make_unique<SqlServerStream>(session, std::move(fetch));
}

}  // namespace tablesync::source
