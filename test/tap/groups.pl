# Groups: one snapshot, one commit, and writes in the order of foreign keys.

use strict;
use warnings FATAL => 'all';

use Rig qw(each_reader);
use Test::More;

my $SCHEMA = <<~'SQL';
    CREATE TABLE z_invoice (id int PRIMARY KEY, code int UNIQUE, follows int REFERENCES z_invoice (id));
    CREATE TABLE a_line (id int PRIMARY KEY, invoice int NOT NULL REFERENCES z_invoice (id));
    SQL

sub make_group {
    my ( $rig, $group, %options ) = @_;
    $rig->sql(
        "CREATE SCHEMA $group; SET search_path = $group; $SCHEMA; RESET search_path; SELECT sync_create_group('$group')"
    );
    $rig->job( "$group.$_", source => "src.$_", job_group => $group, %options )
      for qw(a_line z_invoice);
    return;
}

sub foreign_keys {
    my ($rig) = @_;
    my $source = $rig->source;
    $source->sql(
        "$SCHEMA INSERT INTO z_invoice VALUES (3, 30, NULL), (2, 20, 3), (1, 10, 2); INSERT INTO a_line VALUES (1, 1), (2, 2)"
    );
    my %groups = (
        mirrored => [],
        truncated => [ mode => 'full', cleanup => 'truncate' ],
        deleted => [ mode => 'full' ]
    );
    make_group( $rig, $_, @{ $groups{$_} } ) for sort keys %groups;
    my @changes = (
        [ 'SELECT 1', 'parents go in first' ],
        [
            'INSERT INTO z_invoice VALUES (4, 40, NULL); UPDATE z_invoice SET follows = 4 WHERE id = 2; DELETE FROM z_invoice WHERE id = 3',
            'a row can move to a new parent in its own table'
        ],
        [
            'DELETE FROM a_line WHERE id = 1; DELETE FROM z_invoice WHERE id = 1; INSERT INTO z_invoice VALUES (5, 10, NULL); INSERT INTO a_line VALUES (3, 5)',
            'a deleted parent frees its unique value'
        ],
        [
            'UPDATE a_line SET invoice = 4 WHERE id = 2; DELETE FROM z_invoice WHERE id = 2',
            'a parent goes after its child has moved'
        ],
    );
    for (@changes) {
        my ( $sql, $name ) = @{$_};
        $source->sql($sql);
        my $expected = join q{;}, map { $rig->rows("src.$_") } qw(z_invoice a_line);
        for my $group ( sort keys %groups ) {
            $rig->run($group);
            $rig->is( join( q{;}, map { $rig->rows("$group.$_") } qw(z_invoice a_line) ),
                $expected, "$group: $name" );
        }
    }
    return;
}

sub one_snapshot {
    my ($rig) = @_;
    $rig->sql(q{SELECT sync_add_tables('src', 'loose')});
    my $script = join q{}, map {
        "BEGIN; INSERT INTO z_invoice (id, code) VALUES ($_, $_); INSERT INTO a_line VALUES ($_, $_); COMMIT;\n"
    } 100 .. 4000;
    my $writer = $rig->source->in_background($script);
    my $check = <<~'SQL';
        SELECT FROM sync_run('src');
        SELECT (SELECT count(*) FROM loose.a_line WHERE id >= 100) - count(*) FROM loose.z_invoice WHERE id >= 100;
        SQL
    my $differences = $rig->sql( $check x 12 );
    $writer->();
    $rig->is( $differences =~ s/\s//grx,
        '0' x 12, 'invoices and lines agree while a writer adds them' );
    return;
}

sub failures {
    my ($rig) = @_;
    $rig->source->sql(
        'CREATE TABLE extra (id int); CREATE VIEW shown AS SELECT 1 AS one; DELETE FROM a_line WHERE id >= 100; INSERT INTO z_invoice (id) VALUES (-1)'
    );
    $rig->is(
        $rig->sql(
            q{SELECT sync_add_tables('src', 'loose'), sync_add_tables('src', 'loose', tables => 'SHOWN')}
        ),
        '1|1',
        'new tables are added, and views only when listed'
    );
    $rig->sql(q{SELECT sync_add_tables('src', 'other')});
    $rig->has(
        $rig->messages,
        ['already syncs 3 of the tables'],
        'another schema needs another group'
    );
    $rig->sql('ALTER TABLE loose.z_invoice ADD CHECK (id > 0)');
    my $lines = $rig->rows( 'loose.a_line', 'count(*)' );
    $rig->fails(
        q{SELECT sync_run('src')},
        [ '23514', 'job "src.z_invoice"' ],
        'one bad table fails an atomic group'
    );
    $rig->is( $rig->rows( 'loose.a_line', 'count(*)' ), $lines, 'and nothing changes' );
    $rig->sql(q{SELECT sync_alter_group('src', atomic => false)});
    $rig->is(
        $rig->rows( q{sync_run('src')}, 'job, status, count(*) OVER (PARTITION BY run_id)' ),
        'src.a_line|succeeded|4 src.extra|succeeded|4 src.shown|succeeded|4 src.z_invoice|failed|4',
        'otherwise the rest go on, in one run'
    );

    $rig->sql(
        q{SELECT sync_add_tables('src', 'past', 'a_line', mode => ' History', job_group => 'old')});
    $rig->is(
        $rig->rows( q{sync_jobs WHERE job_group = 'old'}, 'job, target, mode' ),
        'old.a_line|past.a_line|history',
        'tables can be added to another group, in another mode'
    );

    $rig->fails(
        q{SELECT sync_drop_source('src')},
        ['is used by job'],
        'a source in use is not dropped'
    );
    $rig->sql(
        q{SELECT sync_drop_group(job_group) FROM sync_groups; SELECT sync_drop_source('src')});
    $rig->is(
        $rig->sql(
            q{SELECT to_regnamespace('src'), (SELECT count(*) FROM pg_foreign_server), count(*) FROM loose.a_line}
        ),
        '|0|2',
        'an unused one is, and targets stay'
    );
    return;
}

# The write that gives `code` its values meets a unique violation, and is tried again.
sub second_try {
    my ($rig) = @_;
    $rig->source->sql(
        'CREATE TABLE staff (id int PRIMARY KEY, boss int, code int, m int); INSERT INTO staff VALUES (1, NULL, 10, 1), (2, NULL, 20, 9)'
    );
    $rig->sql(
        'CREATE TABLE staff (id int PRIMARY KEY, boss int REFERENCES staff, code int UNIQUE, m int)'
    );
    $rig->job( 'staff', cursor => 'm', lookback => 0, except_columns => 'code' );
    $rig->run('staff');
    $rig->sql('UPDATE staff SET code = 20 WHERE id = 2');
    $rig->alter( 'staff', reset => 'except_columns' );
    $rig->source->sql(
        'DELETE FROM staff WHERE id = 2; UPDATE staff SET code = 20 WHERE id = 1; INSERT INTO staff VALUES (3, 1, 30, 10)'
    );
    $rig->is(
        $rig->run('staff') . q{ } . $rig->rows( 'staff', 'id, code' ),
        '+1 ~1 -1 1|20 3|30',
        'a write that is tried again loses no row'
    );
    return $rig->sql(q{SELECT sync_drop_job('staff')});
}

each_reader( sub { foreign_keys(@_); one_snapshot(@_); failures(@_) } );
each_reader( \&second_try );

my $rig = Rig->new;
$rig->sql(<<~'SQL');
    CREATE TABLE t AS SELECT 1 AS id;
    SELECT sync_create_group('slow', atomic => false, timeout => '1 s');
    SELECT sync_create_job('slow' || n, 't', 'slow' || n, after_sql => 'SELECT pg_sleep(0.6)', job_group => 'slow')
    FROM generate_series(1, 3) n;
    SQL
for my $call ( q{sync_run('slow')}, q{sync_wait(sync_start('slow'))} ) {
    is(
        $rig->rows( "$call WHERE job <> 'slow1'", 'status' ),
        'failed failed',
        "a group's timeout is for the whole of $call"
    );
}

done_testing();
