import java.io.*;
import java.net.URI;
import java.nio.file.*;
import java.util.*;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.*;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.util.Progressable;

/**
 * Behaves as an object store, on the folder that fs.bucket.root names. An upload appears whole. A rename copies
 * each file, is noted in copies.log, and never replaces one. There is no append, and no FileContext.
 */
public class BucketFileSystem extends FileSystem {
    private final RawLocalFileSystem disk = new RawLocalFileSystem();
    private URI uri;
    private File root;

    @Override public void initialize(URI name, Configuration conf) throws IOException {
        super.initialize(name, conf);
        setConf(conf);
        disk.initialize(URI.create("file:///"), conf);
        uri = URI.create(name.getScheme() + "://" + name.getAuthority());
        root = new File(conf.get("fs.bucket.root"));
    }

    private File file(Path path) {
        return new File(root, uri.getAuthority() + makeQualified(path).toUri().getPath());
    }

    @Override public URI getUri() { return uri; }
    @Override public String getScheme() { return uri.getScheme(); }
    @Override public Path getWorkingDirectory() { return new Path(uri + "/"); }
    @Override public void setWorkingDirectory(Path folder) {}
    @Override public boolean mkdirs(Path path, FsPermission permission) { file(path).mkdirs(); return true; }
    @Override public boolean delete(Path path, boolean recursive) { return FileUtil.fullyDelete(file(path)); }

    @Override public FSDataInputStream open(Path path, int buffer) throws IOException {
        return disk.open(new Path(file(path).toURI()), buffer);
    }

    @Override public FSDataOutputStream append(Path path, int buffer, Progressable progress) {
        throw new UnsupportedOperationException("append");
    }

    @Override public FSDataOutputStream create(Path path, FsPermission permission, boolean overwrite, int buffer,
            short replication, long block, Progressable progress) throws IOException {
        File target = file(path), upload = File.createTempFile("upload", null, root);
        if (target.exists() && !overwrite) throw new IOException(path + " exists");
        return new FSDataOutputStream(new FileOutputStream(upload) {
            @Override public void close() throws IOException {
                super.close();
                target.getParentFile().mkdirs();
                upload.renameTo(target);
            }
        }, null);
    }

    @Override public FileStatus getFileStatus(Path path) throws IOException {
        File file = file(path);
        if (!file.exists()) throw new FileNotFoundException(path.toString());
        return new FileStatus(file.length(), file.isDirectory(), 1, 1 << 25, file.lastModified(), makeQualified(path));
    }

    @Override public FileStatus[] listStatus(Path path) throws IOException {
        if (getFileStatus(path).isFile()) return new FileStatus[] {getFileStatus(path)};
        List<FileStatus> children = new ArrayList<>();
        for (String name : file(path).list()) children.add(getFileStatus(new Path(path, name)));
        return children.toArray(new FileStatus[0]);
    }

    @Override public boolean rename(Path from, Path to) throws IOException {
        if (!exists(from) || file(to).isFile()) return false;
        if (file(from).isDirectory()) {
            for (String name : file(from).list()) rename(new Path(from, name), new Path(to, name));
        } else {
            file(to).getParentFile().mkdirs();
            Files.copy(file(from).toPath(), file(to).toPath());
            Files.writeString(new File(root, "copies.log").toPath(), to + "\n",
                StandardOpenOption.CREATE, StandardOpenOption.APPEND);
        }
        return delete(from, true);
    }
}
