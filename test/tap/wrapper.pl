# tablesync_fdw gives exact values, however its foreign tables are queried.

use strict;
use warnings FATAL => 'all';

use Rig qw(each_reader eventually);
use Test::More;

sub fill {
    my ($rig) = @_;
    my $source = $rig->source;
    $source->sql( <<~'SQL' . $source->series(3000) );
        CREATE TABLE item (id int PRIMARY KEY, name varchar(9), price decimal(6,2), seen timestamp, born date);
        INSERT INTO item VALUES (1, 'a', 1.50, '2024-01-01 10:00:00.000001', '2024-01-01'), (2, 'A', 2.25, '2024-01-02', '2024-01-02'),
          (3, 'a ', -3, NULL, NULL), (4, 'B', NULL, '1999-12-31 23:59:59', '1999-12-31'), (5, NULL, 0, '2024-01-01 10:00', '2024-01-01');
        CREATE TABLE line (id int PRIMARY KEY, item int, note varchar(99));
        INSERT INTO line SELECT n, n % 5 + 1, repeat('x', 99) FROM
        SQL
    $rig->sql(q{SELECT sync_add_tables('src', 'dw'); SELECT sync_run('src')});
    return;
}

# Runs $sql on the foreign tables and on their mirrors.
sub agrees {
    my ( $rig, $sql, $name ) = @_;
    return $rig->is( $rig->sql("SET search_path = src; $sql"),
        $rig->sql("SET search_path = dw; $sql"), $name );
}

sub remote_sql {
    my ( $rig, $sql ) = @_;
    return ( $rig->sql("EXPLAIN (ANALYZE, VERBOSE) $sql") =~ /Remote\sSQL:\s(.*)/x )[0] =~
      tr/`[]//dr;
}

sub conditions {
    my ($rig) = @_;
    my @sent = (
        'id = 2',
        '3 >= id',
        'id IN (1, 4, NULL)',
        'id > 2::bigint',
        'price < 2.25',
        'price = 0',
        q{name = 'a'},
        q{name IN ('a ', 'B')},
        q{seen > '2024-01-01 10:00'},
        q{seen <= '2024-01-01 10:00'},
        q{born = '2024-01-01'},
        'id = (SELECT 3)'
    );
    my @kept = (
        q{name > 'B'},
        q{name <> 'a'},
        q{name = U&'\65E5'},
        q{name LIKE 'a%'},
        'id <> 2',
        'id = 2 OR id = 3',
        'price > 1.499',
        q{price < 'NaN'},
        'price < 1e30',
        q{seen < 'infinity'},
        q{born > '0044-03-15 BC'},
        q{seen > '2024-01-01 10:00+00'::timestamptz},
        'id = ALL (ARRAY[]::int[])',
        'seen IS NULL',
        'id > random()'
    );
    agrees(
        $rig,
        q{SET DateStyle = 'SQL, DMY';}
          . join(
            q{}, map { "SELECT array_agg(item ORDER BY id) FROM item WHERE $_;" } @sent, @kept
          ),
        'no condition loses or adds a row'
    );
    $rig->is(
        join( '; ',
            grep { remote_sql( $rig, "SELECT FROM src.item WHERE $_" ) =~ /WHERE/x } @sent, @kept ),
        join( '; ', @sent ),
        'only those that are sure to lose none are sent'
    );
    $rig->is(
        remote_sql( $rig, 'SELECT price FROM src.item' ) =~ s/\sFROM.*//rx,
        'SELECT price AS #0',
        'only the needed columns are fetched'
    );
    agrees(
        $rig,
        'SET plan_cache_mode = force_generic_plan; PREPARE p (int) AS SELECT * FROM item WHERE id = $1;'
          . 'EXECUTE p(1); EXECUTE p(NULL); EXECUTE p(4); SELECT count(*) FROM line',
        'parameters work, as does a scan without columns'
    );
    return;
}

sub scans {
    my ($rig) = @_;
    my $join =
      'SELECT count(*), sum(price), md5(string_agg(name || note, name ORDER BY line.id)) FROM line JOIN item ON item.id = item AND line.id < 30';
    agrees(
        $rig,
        "SET enable_$_->[0] = off; SET enable_$_->[1] = off; SET enable_material = off; $join",
        "a join without $_->[0] and $_->[1]"
    ) for [qw(hashjoin mergejoin)], [qw(hashjoin nestloop)], [qw(mergejoin nestloop)];
    agrees(
        $rig,
        'SELECT note, id, (SELECT name FROM item WHERE item.id = line.item) FROM line WHERE id % 500 = 1 ORDER BY id',
        'a scan goes on while another starts over for each row'
    );
    agrees(
        $rig,
        'SELECT id, EXISTS (SELECT FROM line WHERE item + 0 = item.id OFFSET 0) FROM item ORDER BY id',
        'a scan can stop early, and start again'
    );
    agrees( $rig, <<~'SQL', 'a cursor outlives other statements, and a rollback of theirs' );
        SET work_mem = 64; BEGIN; DECLARE c CURSOR FOR SELECT length(note) FROM line; FETCH c;
        SAVEPOINT s; SELECT count(*) FROM item; FETCH c; ROLLBACK TO s;
        DO $$ BEGIN PERFORM 1 / (id - 2) FROM line; EXCEPTION WHEN division_by_zero THEN END $$;
        MOVE 2996 c; FETCH ALL c; SELECT count(*) FROM (SELECT FROM line LIMIT 1) one; SELECT count(*) FROM item; COMMIT
        SQL
    $rig->fails( $_, ['cannot'], "it is read-only: $_" )
      for 'DELETE FROM src.item', 'INSERT INTO src.item VALUES (9)', 'TRUNCATE src.item';
    return;
}

sub snapshots {
    my ($rig) = @_;
    $rig->sql('CREATE TABLE seen (n bigint)');
    for ( [ 'READ COMMITTED', 1, 'a snapshot for each statement' ],
        [ 'REPEATABLE READ', 0, 'one snapshot' ] )
    {
        my ( $level, $growth, $name ) = @{$_};
        my $count = 'INSERT INTO seen SELECT count(*) FROM src.item';
        my $session = $rig->hold(
            "TRUNCATE seen; BEGIN ISOLATION LEVEL $level; $count; SELECT FROM src.line LIMIT 1");
        $rig->source->sql('INSERT INTO item (id) SELECT max(id) + 1 FROM item');
        $session->("$count; COMMIT");
        $rig->is( $rig->rows( 'seen', 'max(n) - min(n)' ), $growth, "$level has $name" );
    }

    # The job reads another's target, and so comes after it. Then it waits for our lock.
    $rig->job(
        'total',
        job_group => 'src',
        query =>
          'SELECT count(*) FROM src.item WHERE (SELECT pg_advisory_xact_lock_shared(7)) IS NOT NULL AND EXISTS (TABLE dw.item)'
    );
    my $lock = $rig->hold('SELECT pg_advisory_lock(7)');
    my $run = $rig->run_in_background('src');
    $rig->await(q{SELECT count(*) = 1 FROM pg_locks WHERE locktype = 'advisory' AND NOT granted});
    $rig->source->sql('INSERT INTO item (id) VALUES (99)');
    $lock->('SELECT 1');
    $run->();
    $rig->is(
        $rig->rows('total'),
        $rig->rows( 'dw.item', 'count(*)' ),
        q{in a run, it has the snapshot of the run's other jobs}
    );
    return;
}

sub in_jobs {
    my ($rig) = @_;
    $rig->sql( <<~'SQL' );
        CREATE FUNCTION share(n int) RETURNS int LANGUAGE plpgsql STABLE AS $$ BEGIN
          RETURN (SELECT 1 / (id - n) FROM src.item WHERE id + 0 = 2);
        EXCEPTION WHEN division_by_zero THEN RETURN 7; END $$;
        CREATE TABLE checked (id int PRIMARY KEY, item int CHECK (id > 3 OR share(item) IS NOT NULL), note text);
        SELECT sync_create_group('both');
        SQL
    $rig->job(
        'shares',
        job_group => 'both',
        key => 'id',
        query => 'SELECT id, share(id) FROM src.item WHERE id < 4'
    );
    $rig->job( 'checked', job_group => 'both', source => 'src.line' );
    $rig->is(
        $rig->run('both') . $rig->rows('shares'),
        '+3003 ~0 -01|1 2|7 3|-1',
        'functions can read it during a run, catch their errors, and run beside a direct read'
    );
    return;
}

sub interruptions {
    my ($rig) = @_;
    my $source = $rig->source;
    my $lock = $source->lock_table('item');
    $rig->fails( 'SET statement_timeout = 200; TABLE src.item',
        ['statement timeout'], 'a wait can be cancelled' );
    $lock->('SELECT 1');
    my $session = $rig->hold('BEGIN; SELECT FROM src.line LIMIT 1');
    ok(
        eventually( sub { !$source->readers }, 'the session to end' ),
        $rig->reader . ': an early stop ends the query at the source'
    );
    $session->('COMMIT');
    $session = $rig->hold('BEGIN; SELECT FROM src.line WHERE id = 7 LIMIT 1');
    $rig->is( scalar( () = $source->readers ), 1, 'but not after a look-up by key' );
    $session->('COMMIT');
    $rig->sql('ALTER FOREIGN TABLE src.item ALTER price TYPE int');
    $rig->fails(
        'TABLE src.item',
        [ '22000', 'column "price"', 'would become' ],
        'a value is not rounded to the declared type'
    );
    $rig->is(
        $rig->sql(
            'BEGIN; DO $$ BEGIN PERFORM price FROM src.item; EXCEPTION WHEN data_exception THEN END $$; SELECT count(*) FROM src.line; COMMIT'
        ),
        3000,
        'and the transaction can go on'
    );
    return;
}

sub by_hand {
    my ($rig) = @_;
    my ( $driver, $user, $password, $host, $port, $database ) =
      $rig->source->uri =~ m{^(\w+)://(.*?):(.*)@(.*):(\d+)/(\w+)}x;
    my $schema = $driver eq 'mysql' ? $database : 'dbo';
    my $role = 'analyst_' . $rig->database;
    $rig->sql( <<~"SQL" );
        CREATE ROLE $role; CREATE SCHEMA own AUTHORIZATION $role; GRANT USAGE ON FOREIGN DATA WRAPPER tablesync_fdw TO $role; SET ROLE $role;
        CREATE SERVER own FOREIGN DATA WRAPPER tablesync_fdw OPTIONS (driver ' \U$driver\E', host '$host', port '$port', dbname '$database');
        CREATE USER MAPPING FOR $role SERVER own OPTIONS (user '$user', password '$password');
        IMPORT FOREIGN SCHEMA $schema EXCEPT (line) FROM SERVER own INTO own;
        CREATE FOREIGN TABLE own.renamed (n bigint OPTIONS (column_name 'id')) SERVER own OPTIONS (table_name 'line');
        CREATE VIEW own.shown AS TABLE own.renamed;
        SQL
    $rig->is(
        $rig->columns('own.item') =~
          s/character\svarying[(]9[)]/text/rx . $rig->sql(q{SELECT to_regclass('own.line')}),
        'id integer, name text, price numeric(6,2), seen timestamp without time zone, born date',
        'IMPORT FOREIGN SCHEMA makes the chosen tables'
    );
    $rig->is( $rig->sql('SELECT max(n) FROM own.shown WHERE n < 8'),
        7, q{a view reads with its owner's login} );
    for (
        [
            q{ALTER SERVER own OPTIONS (init_command 'x')}, 'HV00D',
            'valid options here are driver'
        ],
        [ q{ALTER SERVER own OPTIONS (password 'x')}, 'HV00D' ],
        [ q{ALTER SERVER own OPTIONS (SET port '80 80')}, '22023', '1 to 65535' ],
        [ q{ALTER SERVER own OPTIONS (sslmode 'always')}, '22023', 'verify-full' ],
        [ q{ALTER SERVER own OPTIONS (SET driver 'postgres')}, '22023', 'postgres_fdw' ],
        [ 'ALTER SERVER own OPTIONS (DROP driver)', '22023' ],
        [ "ALTER USER MAPPING FOR $role SERVER own OPTIONS (password_required 'off')", '42501' ],
        [ "ALTER USER MAPPING FOR $role SERVER own OPTIONS (sslkey '/key')", '42501' ],
        [ "IMPORT FOREIGN SCHEMA $schema FROM SERVER own INTO own OPTIONS (a 'b')", 'HV00D' ],
        [
            "BEGIN; ALTER USER MAPPING FOR $role SERVER own OPTIONS (DROP password); TABLE own.item",
            '2F003'
        ],
        [
            "BEGIN; ALTER USER MAPPING FOR $role SERVER own OPTIONS (DROP password); RESET ROLE; TABLE own.shown",
            '2F003'
        ],
      )
    {
        my ( $sql, @parts ) = @{$_};
        $rig->fails( "SET ROLE $role; $sql", \@parts, $sql =~ s/_db\w+//grx );
    }
    return;
}

sub odd_mysql_values {
    my ($rig) = @_;
    $rig->source->sql( <<~'SQL' );
        CREATE TABLE odd (id int PRIMARY KEY, y year, d date, f float, t longtext, xmin int);
        INSERT INTO odd VALUES (1, 1999, '2020-00-00', 1.2345678, repeat('x', 100000), 7), (2, 2024, NULL, 0, 'a\0b', 8);
        SQL
    $rig->source->sql( <<~'SQL' );
        SET NAMES utf8mb4 COLLATE utf8mb4_unicode_ci;
        CREATE VIEW computed AS SELECT id / 3 AS third, CASE id WHEN 1 THEN 'one' ELSE 'more' END AS word FROM odd;
        SQL
    $rig->sql(q{SELECT sync_refresh_source('src')});
    is( $rig->rows(q{src.computed WHERE third IN (0.3333, 0.6667) AND word = 'one'}),
        '0.3333|one', q{a view's expressions lose no row} );
    is( $rig->rows( 'src.odd WHERE id = 1 AND y > 5 AND d IS NULL', 'f, length(t), xmin_' ),
        '1.2345678|100000|7', 'floats and long values are whole' );
    $rig->has(
        $rig->messages,
        [ 'WARNING', '1 zero or partial date' ],
        'a zero date gives a warning'
    );
    $rig->fails(
        'SELECT t FROM src.odd',
        [ '22021', 'ALTER FOREIGN TABLE src.odd' ],
        'NUL is an error'
    );
    $rig->sql(q{ALTER FOREIGN TABLE src.odd OPTIONS (invalid_char '?')});
    is( $rig->rows( q{src.odd WHERE t = 'a?b'}, 'id' ), 2, 'and the hint works' );
    return;
}

sub declared_otherwise {
    my ($rig) = @_;
    $rig->source->sql( q{CREATE TABLE bill (id int PRIMARY KEY, due decimal(9,4), at TIMESTAMP(0) NULL, code varchar(4));}
          . q{SET time_zone = '+00:00'; INSERT INTO bill VALUES (1, 12.3456, '2024-01-01 12:00', 'ab  ')} );
    my $options = q{SERVER src OPTIONS (schema_name '} . $rig->database . q{', table_name 'bill')};
    $rig->sql( <<~"SQL" );
        CREATE FOREIGN TABLE as_money (id int, due money) $options;
        CREATE FOREIGN TABLE as_timestamp (id int, at timestamp, code text) $options;
        CREATE TABLE instants (id int PRIMARY KEY, at timestamptz, code char(4))
        SQL
    $rig->fails( 'TABLE as_money', ['does not fit type money'], 'a decimal that is declared as money is not rounded' );
    my @job = ( 'instants', source => 'public.as_timestamp' );
    $rig->fails( $rig->job_sql( @job, time_zone => 'America/Chicago' ),
        [ '42804', 'Declare it as timestamptz' ], 'an instant that is declared without a zone is not moved' );
    $rig->job( @job, time_zone => 'UTC' );
    $rig->run('instants');
    return $rig->is( $rig->rows('instants'), '1|2024-01-01 12:00:00+00|ab  ', 'in UTC it arrives, and so does padded text in a char(n)' );
}

each_reader(
    sub {
        my ($rig) = @_;
        $_->($rig)
          for \&fill, \&conditions, \&scans, \&snapshots, \&in_jobs, \&by_hand, \&interruptions;
        return if !$rig->source->is_mysql;
        declared_otherwise($rig);
        odd_mysql_values($rig);
    },
    only => [qw(mysql sqlserver)]
);
done_testing();
