// MySQL's and MariaDB's binary log: its values, its events, its statements and its GTIDs.

#include "core/binlog.h"

#include <gtest/gtest.h>

#include "core/mysql_statements.h"
#include "log_messages.h"

namespace tablesync::core {
namespace {

using enum StatementReach;

std::string Bytes(std::string hex) {
  std::erase(hex, ' ');
  std::string bytes;
  for (std::size_t at = 0; at < hex.size(); at += 2)
    bytes += static_cast<char>(std::stoi(hex.substr(at, 2), nullptr, 16));
  return bytes;
}

struct Value {
  const char* column_type;
  const char* mapped;  // its code and parameters in a table map
  const char* stored;
  const char* text;  // as a key, if it has one
  const char* character_set = "utf8mb4";
};

TEST(BinlogValues, HaveTheirLengthAndTheirText) {
  const std::vector<Value> values{
      {"tinyint", "01", "80", "-128"},
      {"tinyint unsigned", "01", "ff", "255"},
      {"smallint", "02", "feff", "-2"},
      {"mediumint", "09", "000080", "-8388608"},
      {"mediumint(8) unsigned zerofill", "09", "ffffff", "16777215"},
      {"int", "03", "ffffff7f", "2147483647"},
      {"bigint", "08", "0000000000000080", "-9223372036854775808"},
      {"bigint unsigned", "08", "ffffffffffffffff", "18446744073709551615"},
      {"float", "04 04", "0000803f", nullptr},
      {"double", "05 08", "000000000000f03f", nullptr},
      {"decimal(14,4)", "f6 0e04", "810dfb38d204d2", "1234567890.1234"},
      {"decimal(14,4)", "f6 0e04", "7ef204c72dfb2d", "-1234567890.1234"},
      {"decimal(20,10)", "f6 140a", "80000000001dcd650000", "0.5000000000"},
      {"decimal(2,2)", "f6 0202", "7a", "-0.05"},
      {"decimal(9,0)", "f6 0900", "80000000", "0"},
      {"bit(10)", "10 0201", "0205", "1000000101"},
      {"bit(8)", "10 0001", "81", "10000001"},
      {"year", "0d", "ff", "2155"},
      {"year", "0d", "00", "0"},
      {"date", "0a", "5dd00f", "2024-02-29"},
      {"date", "0a", "000000", nullptr},
      {"date", "0a", "5ed00f", nullptr},  // 30 February
      {"datetime", "12 00", "99b2bb7efa", "2024-02-29 23:59:58"},
      {"datetime(3)", "12 03", "99b2bb7efa04e2", "2024-02-29 23:59:58.1250"},
      {"datetime", "12 00", "8000000000", nullptr},
      {"timestamp(6)", "11 06", "65e11a7e000001", "2024-02-29 23:59:58.000001+00"},
      {"timestamp", "11 00", "00000000", nullptr},
      {"time", "13 00", "b46efb", "838:59:59"},
      {"time(2)", "13 02", "7ffffee7", "-00:00:01.25"},
      {"time(6)", "13 06", "79bf7cfffffc", "-100:02:03.000004"},
      {"char(2)", "fe fe08", "02c3a9", "é"},
      {"char(100)", "fe ee90", "010061", "a"},
      {"varchar(255)", "0f ff00", "03e98081", "é€\u0081", "latin1"},
      {"varchar(64)", "0f 0001", "02006120", "a "},
      {"varchar(5)", "0f 1400", "026100", nullptr},
      {"varchar(5)", "0f 0500", "025c7e", "\\~", "ascii"},
      {"varchar(5)", "0f 0500", "01e9", nullptr, "ascii"},
      {"varchar(5)", "0f 0a00", "0161", "a", "sjis"},
      {"varchar(5)", "0f 0a00", "015c", nullptr, "sjis"},
      {"binary(4)", "fe fe04", "026120", "\\x61200000", "binary"},
      {"varbinary(4)", "0f 0400", "026100", "\\x6100", "binary"},
      {"tinytext", "fc 01", "0161", "a"},
      {"blob", "fc 02", "010061", "\\x61", "binary"},
      {"mediumtext", "fc 03", "01000061", "a"},
      {"longtext", "fc 04", "0100000061", "a"},
      {"enum('a','it''s, b')", "fe f701", "02", "it's, b"},
      {"enum('a')", "fe f702", "0100", "a"},
      {"enum('a')", "fe f701", "00", nullptr},
      {"enum('a')", "fe f701", "02", nullptr},
      {"set('a','b','c')", "fe f801", "05", "a,c"},
      {"set('a')", "fe f808", "0000000000000080", nullptr},
      {"uuid", "fe fe10", "0f123e4567e89b12d3a4564266141740", "123e4567e89b12d3a456426614174000"},
      {"inet4", "fe fe04", "020a01", "10.1.0.0"},
      {"inet6", "fe fe10", "0420010db8", "2001:0db8:0000:0000:0000:0000:0000:0000"},
      {"json", "f5 04", "020000000401", nullptr},
      {"point", "ff 04", "0100000000", nullptr},
      {"vector(1)", "f2 04", "040000000000803f", nullptr},
      {"varchar(255) /*M!100301 COMPRESSED*/", "8d 0001", "0300006162", nullptr, "latin1"},
      {"blob /*M!100301 COMPRESSED*/", "8c 02", "0300006162", nullptr, "binary"},
  };
  for (const Value& value : values) {
    SCOPED_TRACE(std::string(value.column_type) + " " + value.stored);
    const std::string mapped = Bytes(value.mapped);
    const std::string stored = Bytes(value.stored) + "next";
    ByteReader parameters(mapped);
    ByteReader row(stored);
    const BinlogType type = ReadBinlogType(parameters.Byte(), parameters).value_or(BinlogType());
    const std::string_view taken = TakeBinlogValue(type, row).value_or("");
    EXPECT_EQ(parameters.rest(), "");
    EXPECT_EQ(row.rest(), "next");
    EXPECT_EQ(BinlogKeyColumn(0, value.column_type, value.character_set)
                  .Text(type, taken)
                  .value_or("none"),
              value.text != nullptr ? value.text : "none");
  }
}

TEST(BinlogValues, AreKeysOnlyIfTheirTextIsSure) {
  for (const char* type : {"int(10) unsigned", "year(4)", "varbinary(3)", "enum('','a')", "uuid"})
    EXPECT_TRUE(BinlogKeyColumn(0, type, "utf8mb4").IsSupported()) << type;
  for (const char* type :
       {"float", "json", "point", "year(2)", "enum('?')", "enum('a\\\\b')", "set('','a')"})
    EXPECT_FALSE(BinlogKeyColumn(0, type, "utf8mb4").IsSupported()) << type;
  EXPECT_FALSE(BinlogKeyColumn(0, "char(3)", "utf16").IsSupported());
}

// Table 0 is d.t, with two tinyints of which the first is the key. Table 1 is d.other.
class Log {
 public:
  explicit Log(BinlogWatch first = Watch(0, "t"))
      : parser_({std::move(first), Watch(1, "other")}, keys, /*has_checksums=*/false) {
    parser_.Parse(Event(4, Little(4, 8) + "binlog.000002", 0));
    Map("t");
  }

  static BinlogWatch Watch(std::size_t table, const char* name) {
    return {
        .table = table, .name = {"d", name}, .column_count = 2, .key = {{0, "tinyint", "binary"}}};
  }

  BinlogEvent Send(int type, const std::string& body) {
    end_ += 19 + body.size();
    return SendAt(type, body, end_);
  }
  BinlogEvent SendAt(int type, const std::string& body, std::uint32_t end) {
    return parser_.Parse(Event(type, body, end));
  }

  Log& Map(const char* table, const char* codes = "0101") {
    Send(19, TableMap(table, Bytes(codes), ""));
    return *this;
  }

  std::string After(int type, const std::string& body) {
    Send(type, body);
    return Result();
  }
  std::string Change(int type, const char* rows, std::size_t columns = 2) {
    return After(type, Rows(type, columns, Bytes(rows)));
  }
  std::string Query(const std::string& sql) {
    return After(2, Little(9, 8) + Little(1, 1) + Little(0, 2) + Little(5, 2) + Little(0, 5) + "d" +
                        '\0' + sql);
  }

  // The keys of each table, or a question mark for a doubt.
  std::string Result(LogOffset from = 0) {
    Names tables;
    for (const std::size_t table : {0, 1}) {
      const std::vector<std::string_view> listed = keys.Since(table, from);
      tables.push_back(keys.Doubt(table, from).empty() ? Join({listed.begin(), listed.end()}, ",")
                                                       : "?");
    }
    return Join(tables, "|");
  }

  ChangedKeys keys{2};

 private:
  BinlogParser parser_;
  std::uint32_t end_ = 4;
};

TEST(Binlog, ListsTheKeysOfRowEventsOfBothVersions) {
  for (const int write : {23, 30}) {
    EXPECT_EQ(Log().Change(write, "03  00 01 09  02 02  00 03 09"), "1,2,3|");
    EXPECT_EQ(Log().Change(write + 1, "03 03  00 01 08  00 01 09  00 02 09  02 03"), "1,2,3|");
    EXPECT_EQ(Log().Change(write + 2, "03  fc 04 09"), "4|");
  }
  EXPECT_EQ(Log().Map("OTHER").Change(30, "03  00 01 09"), "|1");
  EXPECT_EQ(Log().Map("unwatched").Change(30, "03  00 01 09"), "|");
}

TEST(Binlog, ReadsMinimalImages) {
  EXPECT_EQ(Log().Change(31, "01 02  00 01  00 09  00 02  01"), "1,2|");
  EXPECT_EQ(Log().Change(31, "01 01  00 01  00 02"), "1,2|");
  EXPECT_EQ(Log().Change(32, "01  00 05"), "5|");
  EXPECT_EQ(Log().Change(32, "02  00 05"), "?|");
  EXPECT_EQ(Log().Change(30, "02  00 09"), "?|");
  EXPECT_EQ(Log().Change(30, "00"), "?|");
}

TEST(Binlog, TakesTheUnchangedPartOfAKeyFromTheOldRow) {
  BinlogWatch watch = Log::Watch(0, "t");
  watch.key.emplace_back(1, "tinyint", "binary");
  EXPECT_EQ(Log(watch).Change(31, "03 02  00 01 02  00 03"),
            Bytes("310032") + "," + Bytes("310033") + "|");
}

TEST(Binlog, ReadsAWideTable) {
  Log log({.name = {"d", "t"}, .column_count = 300, .key = {{299, "tinyint", "binary"}}});
  log.Send(19, TableMap("t", std::string(300, '\1'), ""));
  const std::string nulls = std::string(37, '\xff') + '\x07';
  EXPECT_EQ(log.After(30, Rows(30, 300, std::string(38, '\xff') + nulls + '\x2a')), "42|");
}

TEST(Binlog, DoubtsATableWhoseRowsItCannotRead) {
  EXPECT_EQ(Log().Change(30, "03  01 09"), "?|");  // the key is NULL
  EXPECT_EQ(Log().Map("t", "010101").Change(30, "07  00 01 02 03", 3), "?|");
  // The old forms of decimal, timestamp, time and datetime, an array, and no type at all.
  for (const char* codes : {"0100", "0107", "010b", "010c", "0114", "0163"})
    EXPECT_EQ(Log().Map("t", codes).Change(30, "03  02 01"), "?|") << codes;
  // Partial JSON, and MariaDB's compressed rows.
  for (const int type : {39, 166, 167, 168, 169, 170, 171}) {
    EXPECT_EQ(Log().Change(type, "03 81"), "?|") << type;
    EXPECT_EQ(Log().Map("unwatched").Change(type, "03 81"), "|") << type;
  }
}

TEST(Binlog, DoubtsAllTablesAfterWhatItDoesNotKnow) {
  // A stop, LOAD DATA, an incident, no GTID, a compressed transaction or statement, and new ones.
  for (const int type : {3, 18, 26, 34, 40, 165, 43, 172})
    EXPECT_EQ(Log().After(type, Little(0, 30)), "?|?") << type;
  for (const int type : {16, 27, 29, 35, 38, 41, 160, 161, 162, 163})
    EXPECT_EQ(Log().After(type, Little(0, 30)), "|") << type;
  EXPECT_EQ(Log().Change(30, "03  00 01"), "?|?");
  Log log;
  log.Send(162, Little(0, 19));
  EXPECT_EQ(log.Change(30, "03  00 01 09"), "?|?");  // its map was another transaction's
}

TEST(Binlog, DoubtsWhatAStatementCanReach) {
  EXPECT_EQ(Log().Query("BEGIN"), "|");
  EXPECT_EQ(Log().Query("TRUNCATE t"), "?|");
  EXPECT_EQ(Log().Query("ALTER TABLE x EXCHANGE PARTITION p WITH TABLE `other`"), "|?");
  EXPECT_EQ(Log().Query("DROP TABLE t2"), "|");
  EXPECT_EQ(Log().Query("UPDATE x SET a = 1"), "?|?");
  EXPECT_EQ(Log().Query("XA COMMIT X'61',X'',1"), "?|?");
}

TEST(Binlog, DoubtsAChildIfAChangeCanCascade) {
  BinlogWatch deletes = Log::Watch(0, "t");
  BinlogWatch updates = deletes;
  deletes.cascades_deletes = updates.cascades_updates = true;
  EXPECT_EQ(Log(deletes).Change(30, "03  00 01 09"), "|");
  EXPECT_EQ(Log(deletes).Change(32, "03  00 01 09"), "?|");
  EXPECT_EQ(Log(deletes).Change(31, "03 03  00 01 09  00 02 09"), "|");
  EXPECT_EQ(Log(updates).Change(31, "03 03  00 01 09  00 02 09"), "?|");
  EXPECT_EQ(Log(updates).Change(31, "03 03  00 01 08  00 01 09"), "|");
  EXPECT_EQ(Log(updates).Change(31, "02 01  00 09  00 02"), "?|");
  deletes.is_versioned = true;
  EXPECT_EQ(Log(deletes).Change(30, "03  00 01 09"), "|");
  EXPECT_EQ(Log(deletes).Change(31, "03 03  00 01 08  00 01 09"), "?|");
}

TEST(Binlog, ReadsEventsThatHaveNoPosition) {
  Log log;
  const BinlogEvent begin = log.SendAt(162, Little(0, 19), 500);
  log.SendAt(19, TableMap("t", Bytes("0101"), ""), 0);
  EXPECT_EQ(log.SendAt(23, Rows(23, 2, Bytes("03  00 01 09")), 0).end, 0U);
  const BinlogEvent commit = log.SendAt(16, Little(1, 8), 700);
  EXPECT_EQ(log.Result(begin.start), "1|");
  EXPECT_EQ(log.Result(commit.end), "|");
  log.SendAt(162, Little(0, 19), 738);
  log.SendAt(165, Little(0, 30), 0);
  EXPECT_EQ(log.Result(commit.end), "?|?");
}

TEST(Binlog, TellsACheckpointFromATransaction) {
  Log log;
  EXPECT_TRUE(log.SendAt(16, Little(1, 8), 500).is_in_transaction);
  const BinlogEvent checkpoint = log.SendAt(161, Little(10, 4) + "log.000007", 600);
  EXPECT_FALSE(checkpoint.is_in_transaction);
  EXPECT_EQ(checkpoint.checkpoint, BinlogOffset("log.000007", 0));
}

TEST(Binlog, FollowsTheFormatOfAFile) {
  const auto format = [](std::uint32_t started) {
    return Little(4, 2) + Little(0, 50) + Little(started, 4) + Little(19, 41) + "\1" + "CRC!";
  };
  EXPECT_EQ(Log().After(15, format(1700000000)), "?|?");
  Log log;
  EXPECT_EQ(log.SendAt(15, format(1700000000), 0).end, 0U);
  EXPECT_EQ(log.After(30, Rows(30, 2, Bytes("03  00 01 09")) + "CRC!"), "1|");
}

TEST(Binlog, CountsOffsetsAcrossFilesAndBeyondFourGigabytes) {
  Log log;
  EXPECT_EQ(log.SendAt(16, Little(1, 8), 0xfffffff0).end, BinlogOffset("b.000002", 0xfffffff0));
  EXPECT_EQ(log.SendAt(16, Little(1, 8), 11).start, BinlogOffset("b.000002", 0xfffffff0));
  EXPECT_EQ(log.SendAt(27, "binlog.000002", 5).end, 0U);
  log.SendAt(4, Little(4, 8) + "my.log.1000000", 60);
  EXPECT_EQ(log.SendAt(16, Little(1, 8), 31).end, (1000000ULL << kBinlogPositionBits) + 31);
}

TEST(Binlog, ReadsGtidsWithAndWithoutATag) {
  const std::string uuid = "ff000000000000000000000000000001";
  const auto gtid = [](int type, const std::string& body) {
    const BinlogEvent event = Log().Send(type, body);
    return event.begins_transaction && event.gtid
               ? event.gtid->origin + " " + std::to_string(event.gtid->number)
               : "";
  };
  EXPECT_EQ(gtid(33, Bytes("01" + uuid) + Little(70000, 8) + Little(2, 17)), uuid + " 70000");
  // Version, size and last needed field; then flags, UUID, number and tag, each after its id.
  const std::string start = Bytes("02 60 00  00 02  02 fd03") + Little(0, 14) + Bytes("02");
  EXPECT_EQ(gtid(42, start + Bytes("04 031711  06 04") + "Ab" + Bytes("08 00")),
            uuid + ":ab 70000");
  EXPECT_EQ(gtid(42, start + Bytes("04 ff 0000000000000040  06 02") + "a"),
            uuid + ":a 2305843009213693952");
}

TEST(GtidSet, HasGapsAndTags) {
  const GtidSet set("AA-0B:1-3:5:8-9:tag:2:_t2:4-5,\ncc-0d:tag:1");
  const auto members = [&](const char* origin) {
    std::string digits;
    for (std::uint64_t number = 0; number <= 10; ++number)
      digits += set.Contains({origin, number}) ? std::to_string(number) : "";
    return digits;
  };
  EXPECT_EQ(members("aa0b"), "123589");
  EXPECT_EQ(members("aa0b:tag"), "2");
  EXPECT_EQ(members("aa0b:_t2"), "45");
  EXPECT_EQ(members("cc0d"), "");
  EXPECT_EQ(members("cc0d:tag"), "1");
  EXPECT_FALSE(GtidSet("").Contains({"", 0}));
}

TEST(MySqlStatements, HaveAReach) {
  for (const char* sql :
       {"COMMIT", "ROLLBACK TO `s`", "XA START X'61'", "XA ROLLBACK X'61'", "ANALYZE TABLE t",
        "analyze local table t", "GRANT ALL ON t TO u", "CREATE DATABASE t",
        "CREATE INDEX i ON t (a)",
        "CREATE DEFINER=`u`@`%` TRIGGER g AFTER INSERT ON t FOR EACH ROW DELETE FROM u"})
    EXPECT_EQ(ReachOf(sql), kNoRows) << sql;
  for (const char* sql : {"/* c */ alter ignore table t add unique (a)", "TRUNCATE event",
                          "RENAME TABLE a TO b", "CREATE OR REPLACE TABLE t (a int)",
                          "DROP TABLE `t` /* generated by server */", "REPAIR TABLE t"})
    EXPECT_EQ(ReachOf(sql), kNamedTables) << sql;
  for (const char* sql :
       {"", "INSERT INTO x VALUES (1)", "SELECT `d`.`f`()", "xa commit X'61'", "DROP SCHEMA d",
        "CREATE OR REPLACE DATABASE d", "CREATE TABLE x SELECT f()", "/*!50000 DELETE FROM t */",
        "/*M! DELETE FROM t */", "SET STATEMENT a = 1 FOR DELETE FROM t", "ANALYZE DELETE FROM t",
        "ANALYZE UPDATE tables SET a = 1", "ANALYZE FORMAT=JSON UPDATE t SET a = 1"})
    EXPECT_EQ(ReachOf(sql), kAnyTable) << sql;
  EXPECT_EQ(ReachOf("/*" + std::string(3000, ' ') + "*/ DELETE FROM t"), kAnyTable);
}

TEST(MySqlStatements, MayNameATable) {
  for (const char* sql :
       {"DROP TABLE Orders", "DROP TABLE orders2,d.`orders`", "TRUNCATE /*!50000orders*/"})
    EXPECT_TRUE(MayName(sql, "orders")) << sql;
  EXPECT_FALSE(MayName("DROP TABLE old_orders, orders_2", "orders"));
  EXPECT_TRUE(MayName("DROP TABLE caf\xe9", "café"));
  EXPECT_TRUE(MayName("DROP TABLE `a``b`", "a`b"));
}

TEST(MySqlStatements, ShowTheForeignKeysThatAct) {
  const CreatedTable table = ParseCreateTable(R"(CREATE TABLE `t` (
      `a` int COMMENT 'it\'s REFERENCES x (y) ON DELETE CASCADE',
      CONSTRAINT `f` FOREIGN KEY (`a`) REFERENCES `quiet` (`id`) ON DELETE NO ACTION,
      CONSTRAINT `g` FOREIGN KEY (`a`, `b`) REFERENCES `e`.`p``q` (`x`, `)`) ON DELETE SET NULL,
      CONSTRAINT `h` FOREIGN KEY (`a`) REFERENCES `r` (`id`) ON DELETE RESTRICT ON UPDATE CASCADE
    ) ENGINE=InnoDB COMMENT='ENGINE=MyISAM')",
                                              "d", {.backslash_escapes = false});
  Names found;
  for (const Cascade& cascade : table.cascades) {
    found.push_back(cascade.parent.schema + "." + cascade.parent.name + " " +
                    Join(cascade.parent_columns) + (cascade.on_delete ? " delete" : "") +
                    (cascade.on_update ? " update" : ""));
  }
  EXPECT_EQ(found, (Names{"e.p`q x, ) delete", "d.r id update"}));
  EXPECT_EQ(table.engine, "innodb");
}

}  // namespace
}  // namespace tablesync::core
