# A column that is left out or transformed stays private, whatever the source or a stale file does.

use strict;
use warnings FATAL => 'all';

use Rig qw(each_reader);
use Test::More;

my @PRIVATE = ( except_columns => 'ssn', transform => '{"mail": "length(mail)"}' );

sub create {
    my ( $rig, $name ) = @_;
    return $rig->source->sql(
        "CREATE TABLE $name (id int PRIMARY KEY, ssn text, mail text); INSERT INTO $name VALUES (1, 'SECRET', 'SECRET'), (2, 'SECRET', 'SECRET')"
    );
}

sub keeps_secret {
    my ( $rig, $job, $target, $name ) = @_;
    $rig->run($job);
    return $rig->is( $rig->rows( "$target t", q{count(*) > 1, bool_or(t::text LIKE '%SECRET%')} ),
        't|f', $name );
}

sub under_old_definitions {
    my ($rig) = @_;
    my $source = $rig->source;
    create( $rig, $_ ) for qw(aside moved dropped);
    for my $name (qw(aside moved dropped)) {
        $rig->job( $name, @PRIVATE );
        $rig->run($name);
    }
    $source->sql("ALTER TABLE aside RENAME COLUMN $_ TO old_$_; ALTER TABLE aside ADD $_ text")
      for qw(ssn mail);
    keeps_secret( $rig, 'aside', 'aside', 'a column that is renamed aside, and its successor' );
    $rig->job( 'aside', @PRIVATE, replace => 'true' );
    keeps_secret( $rig, 'aside', 'aside', 'also when the old definition is applied again' );

    $source->sql(
        'ALTER TABLE moved RENAME COLUMN ssn TO tax; ALTER TABLE moved RENAME COLUMN mail TO email'
    );
    $rig->run('moved');
    $rig->job( 'moved', @PRIVATE, replace => 'true' );
    keeps_secret( $rig, 'moved', 'moved', 'an old name goes on meaning the renamed column' );

    $source->sql('ALTER TABLE dropped DROP ssn');
    $rig->run('dropped');
    $rig->sql( $rig->sql(q{SELECT sync_export('dropped')}) );
    $source->sql(q{ALTER TABLE dropped ADD ssn varchar(9) DEFAULT 'SECRET'});
    return keeps_secret( $rig, 'dropped', 'dropped', 'an export does not forget a dropped column' );
}

sub own_transform {
    my ($rig) = @_;
    create( $rig, 'stronger' );
    $rig->source->sql('UPDATE stronger SET mail = NULL');
    $rig->job( 'stronger', transform => '{"mail": "upper(mail)", "ssn": "md5(ssn)"}' );
    $rig->run('stronger');
    $rig->source->sql('ALTER TABLE stronger DROP mail; ALTER TABLE stronger RENAME COLUMN ssn TO mail');
    return keeps_secret( $rig, 'stronger', 'stronger', 'but keeps a transform of its own' );
}

sub in_several_steps {
    my ($rig) = @_;
    my %migrations = (
        added_later => [ 'RENAME COLUMN C TO old_C', q{ADD C varchar(9) DEFAULT 'SECRET'} ],
        renamed_later => [ 'ADD new_C varchar(9)', 'RENAME COLUMN C TO old_C', 'RENAME COLUMN new_C TO C' ],
        renamed_at_once => [ 'ADD new_C varchar(9)', 'RENAME COLUMN C TO old_C; ALTER TABLE T RENAME COLUMN new_C TO C' ],
    );
    for my $name ( sort keys %migrations ) {
        create( $rig, $name );
        $rig->job( $name, @PRIVATE );
        for my $step ( @{ $migrations{$name} } ) {
            $rig->run($name);
            $rig->source->sql( "ALTER TABLE T $step" =~ s/\bT\b/$name/grx =~ s/(?<![A-Z])C(?![A-Z])/$_/grx ) for qw(ssn mail);
        }
        $rig->source->sql("UPDATE $name SET ssn = 'SECRET', mail = 'SECRET'");
        keeps_secret( $rig, $name, $name, "a successor is private too: $name" );
    }
    return own_transform($rig) if !$rig->source->is_mysql;
    $rig->source->sql(q{CREATE TABLE beside (id int PRIMARY KEY, ssn text, v int); INSERT INTO beside VALUES (1, 'SECRET', 1), (2, 'SECRET', 1)});
    $rig->job( 'beside', except_columns => 'ssn' );
    $rig->run('beside');
    $rig->source->sql('ALTER TABLE beside RENAME COLUMN ssn TO ssn_old; ALTER TABLE beside ADD ssn text AFTER ssn_old');
    return keeps_secret( $rig, 'beside', 'beside', 'and so is a column that has made room for the next one' );
}

sub in_kept_rows {
    my ($rig) = @_;
    create( $rig, 'kept' );
    my %job = ( source => 'src.kept', mode => 'history', except_columns => 'ssn' );
    $rig->job( $_, %job ) for qw(paused recreated);
    $rig->run($_) for qw(paused recreated);
    $rig->source->sql('DELETE FROM kept WHERE id = 1');
    $rig->alter( 'paused', except_columns => 'ssn, mail' );
    $rig->run($_) for qw(paused recreated);
    $rig->alter( 'recreated', transform => '{"mail": "mail::int"}' );
    $rig->fails(
        q{SELECT sync_diff('recreated')},
        ['the new transform fails'],
        'sync_diff quotes no stored value'
    );
    $rig->alter( 'paused', @PRIVATE );
    keeps_secret( $rig, 'paused', 'paused',
        'a column that was left out for a while is transformed' );
    $rig->sql(q{SELECT sync_drop_job('recreated')});
    $rig->job( 'recreated', %job, @PRIVATE );
    return keeps_secret( $rig, 'recreated', 'recreated',
        'and so is one that an earlier job filled' );
}

sub under_rules {
    my ($rig) = @_;
    my $source = $rig->source;
    create( $rig, $_ ) for qw(r1 r2);
    my $file =
      q{SELECT sync_add_tables('src', 'dw', 'r*', new_tables => 'add', mode => 'upsert', except_columns => 'ssn');}
      . q{SELECT sync_add_tables('src', 'dw', 'r2', mode => 'history');};
    $rig->sql( $file
          . q{SELECT sync_alter_job(job, transform => '{"mail": "length(mail)"}') FROM sync_jobs WHERE job_group = 'src'}
    );
    $source->sql("ALTER TABLE $_ RENAME COLUMN ssn TO tax") for qw(r1 r2);
    $rig->run('src');
    $source->sql('ALTER TABLE r1 RENAME TO r3');
    keeps_secret( $rig, 'src', 'dw.r3', 'a renamed table keeps its private columns' );
    $source->sql('DROP TABLE r3');
    $rig->run('src');
    $source->sql(
        q{CREATE TABLE r1 (id int PRIMARY KEY, tax text, mail text); INSERT INTO r1 VALUES (1, 'SECRET', 'SECRET'), (3, 'SECRET', 'SECRET')}
    );
    keeps_secret( $rig, 'src', 'dw.r1', 'as does one that returns' );
    $rig->sql($file);
    keeps_secret( $rig, 'src', 'dw.r2', 'the file can be applied again' );
    my $export = $rig->sql(q{SELECT sync_export('src')});
    $rig->sql("SELECT sync_drop_group('src'); DROP SCHEMA dw CASCADE; $export");
    return keeps_secret( $rig, 'src', 'dw.r1', 'and an export makes the group anew' );
}

each_reader(
    sub {
        my ($rig) = @_;
        $_->($rig) for \&under_old_definitions, \&in_several_steps, \&in_kept_rows, \&under_rules;
    }
);
done_testing();
