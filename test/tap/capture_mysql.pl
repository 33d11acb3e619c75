# Reading a binary log: keys of each type, and each reason to distrust what the log gives.

use strict;
use warnings FATAL => 'all';

use Logged;
use Rig qw(eventually literal);
use Source;
use Test::More;

my $rig = Logged->new( reader => 'mysql' );
my $source = $rig->source;
my $edits = 0;

sub edit { return q{UPDATE t SET v = 'edit } . ++$edits . q{' WHERE id = 1;} }

sub setting_up {
    my $plain = Rig->new( reader => 'mysql' );
    return $plain->fails(
        q{SELECT sync_add_source('log', } . literal( $plain->source->uri ) . q{, capture => 'log')},
        [ '55000', 'log_bin', 'GRANT REPLICATION SLAVE', $plain->source->is_mariadb ? () : 'gtid_mode = ON' ],
        'the error has what the source lacks'
    );
}

# The key comes last, so that the size of each other value must be right.
sub key_types {
    my %keys = (
        'binary(4)' => q{(x'61000000'), (x'00000000'), (x'ff5c2700')},
        'varbinary(300)' => q{(x'6100'), (x'61'), ('')},
        'bigint unsigned' => '(0), (9223372036854775808), (18446744073709551615)',
        'mediumint' => '(-8388608), (-1), (8388607)',
        'tinyint unsigned' => '(0), (128), (255)',
        'decimal(30,12)' => '(-0.000000000001), (0), (123456789012345678.5)',
        'datetime(3)' => q{('1000-01-01'), ('2024-02-29 23:59:59.999'), ('9999-12-31')},
        'TIMESTAMP(2)' => q{('1970-01-02'), ('2024-02-29 23:59:59.99'), ('2038-01-01')},
        'time(6)' => q{('-838:59:59'), ('-00:00:00.000001'), ('12:00:00.5')},
        'char(5) CHARACTER SET latin1' => q{('é'), ('€'), ('a b')},
        'char(100)' => q{('😀'), (''), ('a\\\\b')},
        q{enum('b', 'it''s', 'a,c')} => q{('b'), ('it''s'), ('a,c')},
    );
    my $others = <<~'SQL';
        a bit(9) DEFAULT 5, b time(4) DEFAULT '-01:02:03.4', c set('x', 'y') DEFAULT 'y', d double DEFAULT 1,
        e mediumtext, f year DEFAULT 2000, g json, h TIMESTAMP(2) NULL DEFAULT '2001-01-01', i float DEFAULT 2
        SQL
    my $number = 0;
    for my $type ( sort keys %keys ) {
        my $table = 'k' . ++$number;
        $source->sql( "CREATE TABLE $table ($others, k $type PRIMARY KEY);"
              . "INSERT INTO $table (k) VALUES $keys{$type}" );
        $rig->job($table);
        $rig->run($table);
        $source->sql("UPDATE $table SET e = 'text', g = '[1]'");
        $rig->runs( $table, '+0 ~3 -0', 'log', "keys of $type are updated" );
        $source->sql("DELETE FROM $table");
        $rig->runs( $table, '+0 ~0 -3', 'log', 'and deleted' );
    }
    return;
}

sub spelling_of_keys {
    $source->sql( <<~'SQL' );
        CREATE TABLE labels (k enum('a', 'A', 'b') COLLATE utf8mb4_bin PRIMARY KEY, v int);
        INSERT INTO labels VALUES ('a', 1), ('A', 1), ('b', 1);
        CREATE TABLE times (k datetime PRIMARY KEY, v int); INSERT INTO times VALUES ('2025-03-09 02:30', 1), ('2025-01-01', 1)
        SQL
    $rig->sql("CREATE FOREIGN TABLE zoned (k timestamptz, v int) SERVER src OPTIONS (schema_name '$source->{database}', table_name 'times')");
    $rig->job('labels');
    $rig->job( 'times', source => 'public.zoned', time_zone => 'America/New_York' );
    $rig->run($_) for qw(labels times);
    $source->sql(q{UPDATE labels SET v = 2 WHERE k = 'a'; DELETE FROM labels WHERE k = 'b'; UPDATE times SET v = 2});
    $rig->runs( 'labels', '+0 ~1 -1', 'log', 'a key that finds two rows hides no delete' );
    return $rig->runs( 'times', '+0 ~2 -0', 'its rows cannot be looked up', 'a time that the clocks skipped is not lost' );
}

sub own_tables {
    $source->sql( 'CREATE TABLE mysql.mine (id int PRIMARY KEY) ENGINE InnoDB;'
          . "GRANT SELECT ON mysql.mine TO $source->{user}\@'127.0.0.1'" );
    $rig->sql(q{CREATE FOREIGN TABLE theirs (id int) SERVER src OPTIONS (schema_name 'mysql', table_name 'mine')});
    $rig->job( 'mine', source => 'public.theirs' );
    return $rig->runs( 'mine', '+0 ~0 -0', q{it is one of the server's own}, 'the log does not serve the database mysql' );
}

sub cascades {
    $source->sql( <<~'SQL' );
        CREATE TABLE top (id int PRIMARY KEY, v int);
        CREATE TABLE middle (id int PRIMARY KEY, up int, FOREIGN KEY (up) REFERENCES top (id) ON DELETE CASCADE);
        CREATE TABLE bottom (id int PRIMARY KEY, up int,
          FOREIGN KEY (up) REFERENCES middle (id) ON DELETE SET NULL ON UPDATE CASCADE);
        INSERT INTO top VALUES (1, 0), (2, 0); INSERT INTO middle VALUES (1, 1), (2, 2);
        INSERT INTO bottom VALUES (1, 1), (2, 2)
        SQL
    $rig->job('bottom');
    $rig->run('bottom');
    $source->sql('UPDATE top SET v = 1; INSERT INTO middle VALUES (3, 1)');
    $rig->runs( 'bottom', '+0 ~0 -0', 'log', 'changes that do not cascade cost nothing' );
    $source->sql('DELETE FROM top WHERE id = 1');
    $rig->recovers( 'bottom', '+0 ~1 -0', 'a change of "top" may have cascaded', 'a delete that cascades twice is seen' );
    $source->sql('UPDATE middle SET id = 9');
    return $rig->recovers( 'bottom', '+0 ~1 -0', 'a change of "middle" may have cascaded', 'so is an update' );
}

# Such a table logs a delete as an update.
sub versioned_tables {
  SKIP: {
        skip 'MySQL has no system-versioned tables', 1 if !$source->is_mariadb;
        $source->sql( <<~'SQL' );
            CREATE TABLE kept (id int PRIMARY KEY) WITH SYSTEM VERSIONING;
            CREATE TABLE below (id int PRIMARY KEY, FOREIGN KEY (id) REFERENCES kept (id) ON DELETE CASCADE);
            INSERT INTO kept VALUES (1), (2); INSERT INTO below VALUES (1), (2)
            SQL
        for my $table (qw(kept below)) { $rig->job($table); $rig->run($table) }
        $source->sql('DELETE FROM kept WHERE id = 1');
        $rig->recovers( 'kept', '+0 ~0 -1', 'its rows had other columns', 'a versioned table loses a row' );
        $rig->recovers( 'below', '+0 ~0 -1', 'a change of "kept" may have cascaded', 'which cascades' );
    }
    return;
}

sub sessions {
    $source->sql( 'SET binlog_format = STATEMENT;' . edit() );
    $rig->recovers( 't', '+0 ~1 -0', 'a statement has not told', 'a statement in place of rows' );
    $source->sql( 'CREATE VIEW alias AS SELECT * FROM t; SET binlog_format = STATEMENT;'
          . edit() =~ s/\bt\b/alias/rx );
    $rig->recovers( 't', '+0 ~1 -0', 'a statement has not told', 'also one that does not name the table' );
    $source->sql( 'SET binlog_row_image = MINIMAL;'
          . edit()
          . 'UPDATE t SET id = 6 WHERE id = 5; INSERT INTO t (id) VALUES (7)' );
    $rig->runs( 't', '+2 ~1 -1', 'log', 'minimal images' );

    my $session = $source->hold( q{XA START 'x';} . edit() . q{XA END 'x'; XA PREPARE 'x'} );
    $rig->run('t') for 1 .. 2;
    $session->(q{XA COMMIT 'x'});
    $rig->recovers( 't', '+0 ~1 -0', 'a statement has not told', 'a transaction that was prepared long before' );

    $source->sql( 'SET sql_log_bin = 0;' . edit() );
    $rig->runs( 't', '+0 ~0 -0', 'log', 'a session can hide from the log' );
    $rig->sql(q{UPDATE tablesync.position SET compared_at = now() - interval '25 hours'});
    $rig->is( $rig->run('t'), '+0 ~1 -0', 'for a day' );
    return $source->is_mariadb ? mariadb_sessions() : mysql_sessions();
}

sub mariadb_sessions {
    $source->sql('SET GLOBAL log_bin_compress = ON, GLOBAL log_bin_compress_min_len = 10');
    $source->sql( edit() . 'SET GLOBAL log_bin_compress = OFF' );
    return $rig->recovers( 't', '+0 ~1 -0', 'its rows were compressed', 'compressed rows' );
}

sub mysql_sessions {
    $source->sql( 'SET binlog_transaction_compression = ON;' . edit() );
    $rig->recovers( 't', '+0 ~1 -0', 'a transaction was compressed', 'a compressed transaction' );
    my $uuid = '11111111-2222-3333-4444-555555555555';
    for my $gtid ( "$uuid:7", "$uuid:3", "$uuid:tag:1" ) {
        $source->sql( "SET gtid_next = '$gtid';" . edit() );
        $rig->is( $rig->run('t'), '+0 ~1 -0', "the transaction $gtid" );
    }
    $source->sql(
        q{CREATE TABLE doc (id int PRIMARY KEY, j json); INSERT INTO doc VALUES (1, '{"a": 1, "b": "long enough"}')}
    );
    $rig->job('doc');
    $rig->run('doc');
    $source->sql(
        q{SET binlog_row_value_options = PARTIAL_JSON; UPDATE doc SET j = json_set(j, '$.a', 2)});
    return $rig->recovers( 'doc', '+0 ~1 -0', 'a JSON value was updated', 'partial JSON' );
}

sub invisible_commit {
    my $semi = 'rpl_semi_sync_' . ( $source->is_mariadb ? 'master' : 'source' );
    $source->sql(
        $source->is_mariadb
        ? "SET GLOBAL ${semi}_wait_point = AFTER_SYNC"
        : "INSTALL PLUGIN $semi SONAME 'semisync_source.so'"
    );
    waiting_commit( $semi, edit(), 'a commit' );

    # MariaDB begins the next file before that commit is visible.
    $source->sql('CREATE TABLE filler (v text); SET GLOBAL max_binlog_size = 4096; FLUSH BINARY LOGS');
    $rig->run('t');
    waiting_commit( $semi, 'BEGIN;' . edit() . q{INSERT INTO filler VALUES (repeat('x', 5000)); COMMIT}, 'one that fills its file' );
    return $source->sql('SET GLOBAL max_binlog_size = DEFAULT');
}

sub waiting_commit {
    my ( $semi, $sql, $name ) = @_;
    $source->sql("SET GLOBAL ${semi}_timeout = 600000; SET GLOBAL ${semi}_enabled = ON");
    my $writer = $source->in_background($sql);
    eventually(
        sub {
            $source->sql(
                q{SELECT count(*) FROM information_schema.processlist WHERE state LIKE '%semi-sync%ACK%'});
        },
        'the commit to wait'
    );
    $rig->runs( 't', '+0 ~0 -0', 'log', "$name is logged, but not visible" ) for 1 .. 2;
    $rig->job( 'newcomer', source => 'src.t' );
    $rig->run('newcomer');
    $source->sql("SET GLOBAL ${semi}_enabled = OFF");
    $writer->();
    $rig->runs( 't', '+0 ~1 -0', 'log', 'and is read once it is' );
    $rig->is( $rig->run('newcomer'), '+0 ~1 -0', 'also by a job that first ran meanwhile' );
    return $rig->sql(q{SELECT sync_drop_job('newcomer'); DROP TABLE newcomer});
}

sub files {
    my $gap = 'the source no longer has all changes';
    my $status = $source->is_mariadb ? 'SHOW MASTER STATUS' : 'SHOW BINARY LOG STATUS';
    $source->sql( edit() . 'FLUSH BINARY LOGS; DELETE FROM t WHERE id = 2; FLUSH BINARY LOGS' );
    $rig->runs( 't', '+0 ~1 -1', 'log', 'a run reads through several files' );
    $source->sql( edit() );
    $source->crash;
    $source->sql('DELETE FROM t WHERE id = 3');
    $rig->is( $rig->run('t'), '+0 ~1 -1', 'and past a crash' );

    $source->sql( edit() . 'FLUSH BINARY LOGS' );
    my ($file) = split /[|]/x, $source->sql($status);
    eventually( sub { $source->sql("PURGE BINARY LOGS TO '$file'; SHOW BINARY LOGS") !~ /\n/x },
        'the purge' );
    $rig->recovers( 't', '+0 ~1 -0', $gap, 'the log is purged' );

    # The second update ends where the first did.
    my $reset = $source->is_mariadb ? 'RESET MASTER;' : 'RESET BINARY LOGS AND GTIDS;';
    $source->sql(qq{$reset UPDATE t SET v = 'one' WHERE id = 4});
    $rig->run('t');
    $source->sql(qq{$reset UPDATE t SET v = 'two' WHERE id = 4});
    return $rig->recovers( 't', '+0 ~1 -0', $gap, 'or reset, so that the position is valid again' );
}

sub tables {
    $source->sql( <<~'SQL' );
        CREATE TABLE parted (id int PRIMARY KEY) PARTITION BY RANGE (id)
          (PARTITION low VALUES LESS THAN (10), PARTITION high VALUES LESS THAN (20));
        CREATE TABLE spare (id int PRIMARY KEY); INSERT INTO parted VALUES (1), (11); INSERT INTO spare VALUES (12), (13);
        CREATE TABLE loose (id int PRIMARY KEY) ENGINE MyISAM
        SQL
    for my $table (qw(parted spare loose)) { $rig->job($table); $rig->run($table) }
    $source->sql('ALTER TABLE parted EXCHANGE PARTITION high WITH TABLE spare');
    $rig->recovers( 'parted', '+2 ~0 -1', 'DDL has named', 'a partition is exchanged' );
    $rig->recovers( 'spare', '+1 ~0 -2', 'DDL has named', 'which changes the other table too' );
    $source->sql('ALTER TABLE parted TRUNCATE PARTITION low');
    $rig->recovers( 'parted', '+0 ~0 -1', 'DDL has named', 'one is truncated' );
    return $rig->runs( 'loose', '+0 ~0 -0', 'it is not an InnoDB table', 'MyISAM has no snapshot' );
}

# The log has a name as the server stores it, and not as the job spells it.
sub folded_names {
  SKIP: {
        skip 'MySQL cannot change lower_case_table_names after its first start', 1
          if !$source->is_mariadb;
        $source->crash('--lower-case-table-names=1');
        $rig->sql( 'CREATE FOREIGN TABLE shouted (id int, v text) SERVER src'
              . " OPTIONS (schema_name '\U$source->{database}\E', table_name 'T');"
              . q{SELECT sync_create_job('folded', 'shouted', 'folded'); SELECT sync_run('folded')} );
        $source->sql( edit() );
        $rig->runs( 'folded', '+0 ~1 -0', 'log', 'a server that ignores letter case' );
    }
    return;
}

# What a replica applies is in its own log only if it is set so.
sub replica {
    $source->crash( '--server-id=2', '--log-slave-updates=OFF' );
    $rig->run('t');
    if ( !$source->is_mariadb ) {
        $source->sql( edit() );
        return $rig->runs( 't', '+0 ~1 -0', 'the source needs log_replica', 'a possible replica' );
    }
    my $primary = Source->mysql( $source->{database}, 'logged-primary' );
    $primary->allow_capture;
    $primary->sql(q{CREATE TABLE t (id int PRIMARY KEY, v varchar(20)); INSERT INTO t VALUES (1, 'v')});
    my ( $file, $position ) = split /[|]/x, $primary->sql('SHOW MASTER STATUS');
    $source->sql( "CHANGE MASTER TO master_host = '127.0.0.1', master_user = '$primary->{user}',"
          . " master_password = 'secret', master_log_file = '$file', master_log_pos = $position,"
          . ' master_port = '
          . $primary->port );
    my $replicate = sub {
        $source->sql('START SLAVE');
        $primary->sql( edit() );
        eventually( sub { $source->sql("SELECT v = 'edit $edits' FROM t WHERE id = 1") }, 'the replica' );
    };
    $replicate->();
    $source->sql('STOP SLAVE');
    $rig->recovers( 't', '+0 ~1 -0', 'the source has restarted', 'a replica that ran between two runs' );

    # The run has read the source's settings when it waits for the table `spare`.
    $rig->sql(q{SELECT sync_create_group('pair')});
    $rig->job( "pair.$_", source => "src.$_", target => "pair_$_", job_group => 'pair' ) for qw(spare t);
    $rig->run('pair');
    $rig->never_give_way;
    my $lock = $source->lock_table('spare');
    my $run = $rig->run_in_background('pair');
    eventually( sub { $source->waiting }, 'the run to wait' );
    $replicate->();
    $source->sql('STOP SLAVE');
    $lock->('UNLOCK TABLES');
    $run->();
    $rig->has( $rig->method('pair.t'), ['the source is a replica without'], 'one that ran while a run began' );
    $rig->run('pair');
    $rig->is( $rig->rows( 'pair_t WHERE id = 1', 'v' ), "edit $edits", 'whose change is not lost' );

    $replicate->();
    $rig->runs( 't', '+0 ~1 -0', 'the source needs log_slave_updates', 'one that is running' );
    return $source->sql('STOP SLAVE; RESET SLAVE ALL');
}

sub ignored_database {
    $source->crash("--binlog-ignore-db=$source->{database}");
    $source->sql( edit() );
    $rig->runs( 't', '+0 ~1 -0', 'the source is set to ignore', 'a database that is not logged' );
    return $rig->has( $rig->rows( 'sync_sources', 'problem' ), ['binlog_ignore_db'], 'is a problem' );
}

setting_up();
$rig->loaded('t');
$_->()
  for \&key_types, \&spelling_of_keys, \&own_tables, \&cascades, \&versioned_tables, \&sessions, \&invisible_commit, \&files, \&tables,
  \&folded_names, \&replica, \&ignored_database;
done_testing();
