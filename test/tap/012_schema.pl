# Existing targets, and sources whose columns change, on every reader.

use strict;
use warnings FATAL => 'all';

use Rig qw(each_reader);
use Test::More;

my @MODES = qw(mirror full append upsert history);

sub type_of {
    my ( $rig, $table, $column ) = @_;
    return $rig->sql(
        "SELECT format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = '$table'::regclass AND attname = '$column'"
    );
}

sub emptied_source {
    my ($rig) = @_;
    $rig->source->sql(
        'CREATE TABLE few (id int PRIMARY KEY); INSERT INTO few VALUES (1), (2), (3), (4)');
    for my $mode (qw(mirror full history)) {
        $rig->job( "few_$mode", source => 'src.few', mode => $mode, max_delete_percent => 50 );
        $rig->run("few_$mode");
    }
    $rig->source->sql('DELETE FROM few');
    for my $mode (qw(mirror full history)) {
        $rig->run_fails( "few_$mode", ['remove 4 of 4 rows'], "R2: the guard stops $mode" );
        $rig->alter( "few_$mode", reset => 'max_delete_percent' );
        $rig->is( $rig->run("few_$mode"), '+0 ~0 -4', "R2: without it, $mode follows the source" );
    }
    return;
}

sub dependents {
    my ($rig) = @_;
    $rig->source->sql(
        q{CREATE TABLE parent (id int PRIMARY KEY, v int); INSERT INTO parent VALUES (1, 1), (2, 2)}
    );
    $rig->sql(<<~'SQL');
        CREATE TABLE parent (id int PRIMARY KEY, v int);
        CREATE INDEX parent_v ON parent (v);
        CREATE VIEW parent_view AS TABLE parent;
        GRANT SELECT ON parent TO reader;
        INSERT INTO parent VALUES (1, 0);
        CREATE TABLE child (id int CONSTRAINT up REFERENCES parent);
        INSERT INTO child VALUES (1);
        SQL
    my $facts =
      q{SELECT oid, relacl, to_regclass('parent_v'), (SELECT count(*) FROM child) FROM pg_class WHERE oid = 'parent'::regclass};
    my $before = $rig->sql($facts);
    for my $options ( [ mode => 'full' ], [ mode => 'full', cleanup => 'truncate' ],
        [ mode => 'mirror' ] )
    {
        $rig->job( 'parent', @{$options}, replace => 'true' );
        $rig->run('parent');
        $rig->is(
            $rig->sql($facts) . $rig->rows('parent_view'),
            "${before}1|1 2|2",
            "R4: all survives @{$options}"
        );
    }
    $rig->source->sql('DELETE FROM parent WHERE id = 1');
    for my $mode (qw(mirror full)) {
        $rig->alter( 'parent', mode => $mode );
        $rig->run_fails(
            'parent',
            [ '23503', 'atomic group' ],
            "R4: a foreign key conflict fails $mode"
        );
    }
    $rig->alter( 'parent', cleanup => 'drop' );
    $rig->run_fails( 'parent', [ '2BP01', 'view parent_view' ], 'drop does not cascade' );
    $rig->sql(
        'ALTER TABLE child DROP CONSTRAINT up, ADD FOREIGN KEY (id) REFERENCES parent ON DELETE CASCADE'
    );
    $rig->alter( 'parent', cleanup => 'delete' );
    $rig->run_fails( 'parent', ['would change public.child'], 'R10: a cascade is refused' );
    $rig->is( $rig->rows('child'), '1', 'R10: the child keeps its rows' );
    return;
}

sub widening {
    my ($rig) = @_;
    my $source = $rig->source;
    $source->sql(
        q{CREATE TABLE grow (id int PRIMARY KEY, s varchar(3), n int, d decimal(5,2)); INSERT INTO grow VALUES (1, 'abc', 1, 1.25)}
    );
    $rig->job('grow');
    $rig->job( "grow_$_", source => 'src.grow', on_schema_change => $_ ) for qw(fail ignore);
    $rig->run($_) for qw(grow grow_fail grow_ignore);
    $rig->sql('CREATE VIEW in_the_way AS SELECT s FROM grow');
    $source->alter_type( 'grow', @{$_} )
      for [ s => 'varchar(9)' ], [ n => 'bigint' ], [ d => 'decimal(5,3)' ];
    $source->sql(q{UPDATE grow SET d = 1.239});
    $rig->run_fails(
        'grow',
        [ 'view in_the_way', 'Drop that object' ],
        'a view that blocks a change is named'
    );
    $rig->sql('DROP VIEW in_the_way');
    $rig->run('grow');
    my $types = sub {
        join q{, }, map { type_of( $rig, 'grow', $_ ) } qw(s n d);
    };
    $rig->is( $types->(), 'character varying(9), bigint, numeric(6,3)', 'R5: types widen' );
    $rig->run_fails( 'grow_fail', ['on_schema_change'], 'or the run fails' );
    $rig->run_fails(
        'grow_ignore',
        [ 'column "d", key (id)=(1)', '"1.239" would become "1.24"' ],
        'R11: no value is rounded'
    );

    $source->sql(q{UPDATE grow SET d = 1.2, s = 'abcdefghi'});
    $rig->run_fails( 'grow_ignore', [ 'column "s", key (id)=(1)', 'truncate_text' ], 'nor cut' );
    $rig->alter( 'grow_ignore', truncate_text => 'true' );
    $rig->run('grow_ignore');
    $rig->is( $rig->rows('grow_ignore') . $rig->last_run( 'grow_ignore', 'values_changed' ),
        '1|abc|1|1.201', 'unless asked, and then it is counted' );

    $source->sql(q{UPDATE grow SET s = 'abc'});
    $source->alter_type( 'grow', @{$_} ) for [ s => 'varchar(3)' ], [ n => 'int' ];
    $rig->run('grow');
    $rig->is( $types->(), 'character varying(9), bigint, numeric(6,3)', 'R5: and never narrow' );
    return;
}

sub added_and_dropped {
    my ($rig) = @_;
    my $source = $rig->source;
    $source->sql(
        q{CREATE TABLE shape (id int PRIMARY KEY, v text, m timestamp); INSERT INTO shape VALUES (1, 'a', '2024-01-01'), (2, 'b', '2024-02-01'), (3, 'c', '2024-03-01')}
    );
    my %jobs = (
        upsert => [ mode => 'upsert' ],
        append => [ mode => 'append' ],
        keyless => [ mode => 'append', key => 'none' ]
    );
    for my $name ( sort keys %jobs ) {
        $rig->job( "shape_$name", source => 'src.shape', cursor => 'm', @{ $jobs{$name} } );
        $rig->run("shape_$name");
    }
    $source->sql('DELETE FROM shape WHERE id = 1; ALTER TABLE shape ADD extra int DEFAULT 7');
    for my $name ( sort keys %jobs ) {
        $rig->run("shape_$name") for 1 .. 2;
        $rig->is( $rig->rows( "shape_$name", 'id, extra' ),
            '1| 2|7 3|7', "R6: $name fills a new column, and keeps the deleted row" );
    }
    $source->sql('ALTER TABLE shape DROP v');
    $rig->is(
        $rig->run('shape_upsert') . $rig->rows( 'shape_upsert', 'v' ),
        '+0 ~0 -0a b c',
        'R7: the target keeps a dropped column'
    );
    $source->sql('ALTER TABLE shape DROP m');
    $rig->run_fails(
        'shape_upsert',
        [ 'no column "m", which cursor names', 'sync_alter_job' ],
        'R7: a dropped cursor says what to alter'
    );
    $source->sql('ALTER TABLE shape DROP id');
    $rig->run_fails(
        'shape_upsert',
        [ 'no column "id", which key names', 'sync_alter_job' ],
        'R7: so does a dropped key'
    );
    return;
}

sub odd_names {
    my ($rig) = @_;
    $rig->source->sql(
        q{CREATE TABLE "Odd's" ("order" int PRIMARY KEY, "ModifiedAt" timestamp, "a""b c" text, größe int, t int, s int); INSERT INTO "Odd's" VALUES (1, '2024-01-01', 'x', 1, 1, 1)}
    );
    for my $mode (@MODES) {
        $rig->job(
            "odd_$mode",
            source => q{src."Odd's"},
            target => qq{"My Schema"."Odd $mode"},
            mode => $mode,
            chunk_size => 1
        );
        $rig->run("odd_$mode");
    }
    $rig->source->sql(
        q{UPDATE "Odd's" SET "a""b c" = 'y', "ModifiedAt" = '2024-01-02'; INSERT INTO "Odd's" VALUES (2, '2024-01-02', 'z', 2, 2, 2)}
    );
    my %expected = ( append => '1|x|1 2|z|2', history => '1|x|1 1|y|1 2|z|2' );
    for my $mode (@MODES) {
        $rig->run("odd_$mode");
        $rig->is(
            $rig->rows( qq{"My Schema"."Odd $mode"}, '"order", "a""b c", größe' ),
            $expected{$mode} // '1|y|1 2|z|2',
            "R8: odd names work in $mode"
        );
    }
    $rig->job( 'odd_some', source => q{src."Odd's"}, columns => ' ORDER ,"a""b c", GRÖßE' );
    $rig->run('odd_some');
    $rig->is( $rig->rows('odd_some'), '1|y|1 2|z|2', 'R8: and in lists, in any letter case' );
    return;
}

each_reader(
    sub { emptied_source(@_); dependents(@_); widening(@_); added_and_dropped(@_); odd_names(@_) }
);
done_testing();
