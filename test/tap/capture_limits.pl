# Jobs, targets and tables that a log cannot vouch for. Each gets a change that the log would hide.

use strict;
use warnings FATAL => 'all';

use Logged qw(each_log start_logged_node);
use Proxy;
use Rig qw(eventually);
use Source;
use Test::More;

sub kinds_of_job {
    my ($rig) = @_;
    $rig->loaded('t');
    my %jobs = (
        keyless => [ '+1 ~0 -1', 'it has no key', key => 'none' ],
        reloaded => [ '+5 ~0 -5', 'it reloads its target', mode => 'full' ],
        cursored => [ '+0 ~1 -0', 'it has a cursor', mode => 'upsert', cursor => 'id' ],
        loosely =>
          [ '+1 ~0 -1', 'the source does not enforce the key', key => 'v', filter => 'id = 1' ],
        related => [ '+0 ~1 -0', 'its filter may change', filter => 'id IN (SELECT id FROM t)' ],
    );
    for my $job ( sort keys %jobs ) {
        $rig->job( $job, source => 'src.t', @{ $jobs{$job} }[ 2 .. $#{ $jobs{$job} } ] );
        $rig->run($job);
    }
    $rig->source->sql(q{UPDATE t SET v = 'new' WHERE id = 1});
    $rig->runs( $_, @{ $jobs{$_} }[ 0, 1 ], $jobs{$_}[1] ) for sort keys %jobs;

    $rig->sql(
        'CREATE TABLE narrow (id int PRIMARY KEY, extra int); CREATE TABLE small (id smallint PRIMARY KEY)'
    );
    $rig->job( $_, source => 'src.t', on_schema_change => 'ignore' ) for qw(narrow small);
    $rig->run($_) for qw(narrow small);
    $rig->source->sql('INSERT INTO t (id) VALUES (70000); DELETE FROM t WHERE id IN (5, 70000)');
    $rig->recovers(
        'small', '+0 ~0 -1',
        'a changed key does not fit',
        'a key came and went that the target cannot hold'
    );
    $rig->sql('ALTER TABLE narrow ADD v text');
    $rig->recovers(
        'narrow', '+0 ~4 -1',
        'the columns that are read changed',
        'the target gains a column'
    );
    return;
}

sub instances {
    my ($rig) = @_;
    $rig->sql(q{SELECT sync_create_group('one', root => 'one.t')});
    $rig->job( 'one.t', source => 'src.t', target => 'one_t', filter => 'id = {INSTANCE}', job_group => 'one' );
    $rig->sql(q{SELECT sync_get('one', 2)});
    $rig->source->sql(q{UPDATE t SET v = 'newer' WHERE id = 2});
    return $rig->runs( 'one.t', '+0 ~1 -0', 'it has instances', 'a job with instances' );
}

# Each job's log lists only its own deletes, and cannot tell whether the other source has the row.
sub shared_rows {
    my ($rig) = @_;
    $rig->source->sql( "CREATE TABLE $_ (id int PRIMARY KEY); INSERT INTO $_ VALUES (1), (2)" )
      for qw(east west);
    $rig->sql( 'CREATE TABLE joint (id int PRIMARY KEY);'
          . q{SELECT sync_set_table('joint', delete_mode => 'nonupdated'), sync_create_group('both')} );
    $rig->job( $_, target => 'joint', job_group => 'both' ) for qw(east west);
    $rig->run('both');
    $rig->source->sql('DELETE FROM east; DELETE FROM west WHERE id = 2');
    return $rig->has(
        $rig->run('both') . q{ } . $rig->method('east'),
        ['+0 ~0 -1 the run reads only part of the table, or shares its rows'],
        'a row stays while one of two sources has it'
    );
}

sub kinds_of_target {
    my ($rig) = @_;
    my $columns = '(id int PRIMARY KEY, v text)';
    my %targets = (
        bequeathing => [
            "CREATE TABLE bequeathing $columns; CREATE TABLE heir () INHERITS (bequeathing)",
            'INSERT INTO heir VALUES (9)',
            'the target is not an ordinary table'
        ],
        leaf => [
            "CREATE TABLE whole $columns PARTITION BY RANGE (id); CREATE TABLE leaf PARTITION OF whole DEFAULT",
            'INSERT INTO whole VALUES (9)',
            'the target can be written without its triggers'
        ],
        ruled => [
            "CREATE TABLE ruled $columns; CREATE RULE noted AS ON DELETE TO ruled DO ALSO NOTIFY gone",
            'INSERT INTO ruled VALUES (9)',
            'the target has rules'
        ],
    );
    for my $table ( sort keys %targets ) {
        my ( $create, $write, $reason ) = @{ $targets{$table} };
        $rig->sql($create);
        $rig->loaded($table);
        $rig->sql($write);
        $rig->runs( $table, '+0 ~0 -1', $reason, $reason );
    }

    my $role = 'loader_' . $rig->database;
    my ($user) = $rig->source->uri =~ m{//(\w+)}x;
    $rig->sql( <<~"SQL" );
        CREATE ROLE $role; CREATE TABLE lent $columns;
        GRANT USAGE ON SCHEMA tablesync, src TO $role; GRANT SELECT ON src.t TO $role;
        GRANT SELECT, INSERT, UPDATE, DELETE ON lent TO $role;
        CREATE USER MAPPING FOR $role SERVER src OPTIONS (user '$user', password 'secret');
        SET ROLE $role; SELECT sync_create_job('lent', 'src.t', 'lent'); SELECT sync_run('lent');
        INSERT INTO lent VALUES (9);
        SQL
    return $rig->runs(
        'lent',
        '+0 ~0 -1',
        q{the job's owner lacks TRIGGER},
        'a target that may not be watched'
    );
}

# The write comes after the first run's snapshot, and before its trigger.
sub write_before_the_watch {
    my ($rig) = @_;
    $rig->sql('CREATE TABLE unwatched (id int PRIMARY KEY, v text)');
    $rig->job( 'unwatched', source => 'src.t' );
    my $caller = $rig->hold('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
    $rig->sql('INSERT INTO unwatched VALUES (9)');
    $caller->(q{SELECT sync_run('unwatched'); COMMIT});
    $rig->is( $rig->method('unwatched'), 'the target was not watched yet', 'a run in an old snapshot' );
    return $rig->recovers( 'unwatched', '+0 ~0 -1', 'no earlier run', 'saves no position' );
}

sub strange_keys {
    my ($rig) = @_;
    my $latin = Logged->new(
        reader => $rig->reader,
        warehouse_options => q{ENCODING LATIN1 LOCALE 'C' TEMPLATE template0}
    );
    $latin->source->sql(
        q{CREATE TABLE t (k varchar(9) PRIMARY KEY); INSERT INTO t VALUES ('a'), ('b')});
    $latin->job('t');
    $latin->job( 'mended', source => 'src.t', invalid_char => q{?} );
    $latin->run($_) for qw(t mended);
    $latin->source->sql(q{INSERT INTO t VALUES ('日'); DELETE FROM t WHERE k <> 'a'});
    $latin->recovers(
        't', '+0 ~0 -1',
        'a changed key cannot be read',
        'a key came and went that the encoding lacks'
    );
    $latin->runs(
        'mended',
        '+0 ~0 -1',
        'the source does not enforce the key',
        'replacing characters could merge keys'
    );

    $latin->alter( 't', on_bad_row => 'set_aside' );
    $latin->source->sql(q{INSERT INTO t VALUES ('日')});
    $latin->run('t');
    $latin->runs( 't', '+0 ~0 -0', 'a bad row has no usable key', 'such a key cannot be looked up again' );
    return $latin->is( $latin->rows( 'sync_rejects', 'count(*)' ), 1, 'and its row stays listed' );
}

sub postgres_tables {
    my ($rig) = @_;
    my $source = $rig->source;
    my %tables = (
        unlogged => [
            'UNLOGGED TABLE unlogged (id int PRIMARY KEY, v int)',
            'its changes cannot be published'
        ],
        priced => [ 'TABLE priced (id money PRIMARY KEY, v int)', 'its key has a column of money' ],
        named => [
            'TABLE named (id int PRIMARY KEY, v int, kind regclass)',
            'column "kind" can change without a write'
        ],
    );
    for my $table ( sort keys %tables ) {
        $source->sql("CREATE $tables{$table}[0]; INSERT INTO $table VALUES (1, 1)");
        $rig->job($table);
        $rig->run($table);
        $source->sql("UPDATE $table SET v = 2");
        $rig->runs( $table, '+0 ~1 -0', $tables{$table}[1], $tables{$table}[1] );
    }

    $source->sql(q{CREATE TABLE spelled (id text PRIMARY KEY); INSERT INTO spelled VALUES ('01')});
    $rig->sql( 'CREATE FOREIGN TABLE numbered (id int) SERVER src'
          . q{ OPTIONS (table_name 'spelled'); SELECT sync_create_job('spelled', 'numbered', 'spelled')} );
    $rig->run('spelled');
    $source->sql(q{INSERT INTO spelled VALUES ('02')});
    $rig->runs(
        'spelled', '+1 ~0 -0',
        'its rows cannot be looked up by column "id"',
        'a key that is declared as another kind of value'
    );

    $source->sql('CREATE TABLE late (id int PRIMARY KEY); ALTER PUBLICATION tablesync SET TABLE t');
    $rig->job('late');
    my $writer = $source->hold('BEGIN; INSERT INTO late VALUES (1)');
    $source->sql('ALTER PUBLICATION tablesync ADD TABLE late');
    $rig->runs(
        'late', '+0 ~0 -0',
        'a transaction that began before',
        'a write from before the table was published'
    );
    $writer->('COMMIT');
    return $rig->is( $rig->run('late'), '+1 ~0 -0', 'arrives once it commits' );
}

# The run has its snapshot while it waits for the table `held`.
sub slot_moves_meanwhile {
    my $rig = Logged->new;
    my $source = $rig->source;
    $rig->loaded('other');
    $source->sql('CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE held (id int PRIMARY KEY)');
    $rig->sql(q{SELECT sync_add_tables('src', 'dw', tables => 't, held')});
    $rig->never_give_way;
    my $lock = $source->lock_table('held');
    my $run = $rig->run_in_background('src');
    eventually( sub { $source->waiting }, 'the run to wait' );
    $source->sql(
        'INSERT INTO t VALUES (1); SELECT pg_replication_slot_advance(slot_name, pg_current_wal_lsn())'
          . ' FROM pg_replication_slots WHERE database = current_database()' );
    $lock->('COMMIT');
    $rig->has(
        $run->() . $rig->method('src.t'),
        ['+0 ~0 -0the slot has moved past'],
        'the slot passes a commit that a first run does not see'
    );
    return $rig->is( $rig->run('src'), '+1 ~0 -0', 'which the next run reads' );
}

# Making the slot would wait for the run's own transaction.
sub source_on_our_server {
    my $node = start_logged_node('both');
    my $rig = Logged->new( warehouse => $node, source => Source->postgres( $node, 'shop' ) );
    $rig->source->sql('CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)');
    $rig->job('t');
    $rig->sql(q{BEGIN; CREATE TABLE written (); SELECT sync_run('t'); COMMIT});
    $rig->is( $rig->rows('t') . q{ } . $rig->method('t'), '1 the slot is not made yet', 'a transaction that has written makes no slot on its own server' );
    return $rig->recovers( 't', '+0 ~0 -0', 'no earlier run', 'the next run makes it' );
}

sub balanced_servers {
    my @nodes = map { start_logged_node("twin_$_") } 1 .. 2;
    my $rig = Logged->new( source_node => $nodes[0] );
    my $twin = Source->postgres( $nodes[1], $rig->database );
    $_->sql('CREATE TABLE t (id int PRIMARY KEY)') for $rig->source, $twin;
    $twin->allow_capture;
    $rig->job('t');
    my $proxy = Proxy->new( [ map { $_->port } @nodes ] );
    $rig->sql( q{ALTER SERVER src OPTIONS (SET port '} . $proxy->port . q{')} );
    return $rig->runs(
        't', '+0 ~0 -0',
        'two connections to the source reached different servers',
        'a balancer is noticed'
    );
}

sub mysql_tables {
    my ($rig) = @_;
    my $source = $rig->source;
    my $hidden = "hidden_$source->{database}";
    $source->sql(
        "CREATE DATABASE $hidden; CREATE TABLE $hidden.parent (id int PRIMARY KEY, v int); INSERT INTO $hidden.parent VALUES (1, 1)"
    );
    my %tables = (
        floating =>
          [ 'id double PRIMARY KEY, v int', 'UPDATE floating SET v = 2', 'the type of key column' ],
        child => [
            "id int PRIMARY KEY, v int, FOREIGN KEY (v) REFERENCES $hidden.parent (id) ON UPDATE CASCADE",
            "UPDATE $hidden.parent SET id = 2",
            'the foreign keys of "parent" cannot be seen'
        ],
        $source->is_mariadb
        ? (
            derived => [
                'id int PRIMARY KEY, v int, at datetime(6) AS (now(6)) VIRTUAL',
                'SELECT 1', 'the source has a virtual column'
            ]
          )
        : (),
    );
    for my $table ( sort keys %tables ) {
        my ( $columns, $change, $reason ) = @{ $tables{$table} };
        $source->sql("CREATE TABLE $table ($columns); INSERT INTO $table (id, v) VALUES (1, 1)");
        $rig->job($table);
        $rig->run($table);
        $source->sql($change);
        $rig->runs( $table, '+0 ~1 -0', $reason, $reason );
    }

    # DELETE lets a login see a table's definition, but not its columns.
    my %grants = ( DELETE => 'the columns of "parent" cannot be seen', 'SELECT (v)' => 'column "id" cannot be seen' );
    for my $grant ( sort keys %grants ) {
        $source->sql("GRANT $grant ON $hidden.parent TO $source->{user}\@'127.0.0.1'");
        $rig->run('child');
        $source->sql("UPDATE $hidden.parent SET id = id + 1");
        $rig->runs( 'child', '+0 ~1 -0', $grants{$grant}, $grants{$grant} );
    }

    $rig->run('t');
    $source->sql(q{SET GLOBAL binlog_format = STATEMENT});
    $source->sql(q{UPDATE t SET v = 'stated' WHERE id = 1});
    $rig->runs( 't', '+0 ~1 -0', 'the source needs', 'a server that logs statements' );
    $source->crash('--skip-log-bin');
    $source->sql(q{UPDATE t SET v = 'unlogged' WHERE id = 1});
    return $rig->runs( 't', '+0 ~1 -0', 'the source needs', 'one that has no log any more' );
}

each_log(
    sub {
        my ($rig) = @_;
        $_->($rig) for \&kinds_of_job, \&instances, \&shared_rows, \&kinds_of_target,
          \&write_before_the_watch, \&strange_keys;
        return mysql_tables($rig) if $rig->source->is_mysql;
        postgres_tables($rig);
        slot_moves_meanwhile();
        source_on_our_server();
        return balanced_servers();
    }
);
done_testing();
