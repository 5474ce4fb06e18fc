/** Spends its time in the intrinsic of String.indexOf, which moves the stack pointer meanwhile. */
public class TextSearch {
    static String text = new String(new char[4000]).replace('\0', 'a');
    static String word = "some word";
    static volatile int sink;

    static void search() {
        sink = text.indexOf(word);
    }

    public static void main(String[] arguments) {
        for (int i = 0;; i++) {
            search();
            if (i == 100000) {
                System.out.println("ready");
            }
        }
    }
}
