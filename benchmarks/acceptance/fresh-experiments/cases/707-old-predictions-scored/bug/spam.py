# %%
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import classification_report
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import MultinomialNB
from sklearn.svm import LinearSVC

sms = pd.read_csv("sms.tsv", sep="\t", names=["label", "text"])
text_train, text_test, y_train, y_test = train_test_split(sms.text, sms.label, stratify=sms.label, random_state=7)

# %%
tfidf = TfidfVectorizer(ngram_range=(1, 2), min_df=2)
X_train = tfidf.fit_transform(text_train)
X_test = tfidf.transform(text_test)
print(X_train.shape)

# %% Naive Bayes
nb = MultinomialNB(alpha=0.1)
nb.fit(X_train, y_train)
pred_nb = nb.predict(X_test)
print("Naive Bayes")
print(classification_report(y_test, pred_nb))

# %% Linear SVM
svm = LinearSVC(class_weight="balanced")
svm.fit(X_train, y_train)
pred_svm = svm.predict(X_test)
print("Linear SVM")
print(classification_report(y_test, pred_nb))  # expect: MLB707
